# Makes the made-up data sets beside this file, and R's results for them in expected.json.
# Run from the project's root, with car, lmtest, sandwich, glmnet, quantreg, pROC, brglm2 and jsonlite:
#   Rscript tests/reference/make_reference.R
suppressMessages(for (p in c("car", "lmtest", "sandwich", "glmnet", "quantreg", "pROC", "brglm2", "jsonlite"))
  library(p, character.only = TRUE))
set.seed(1)

made_up <- function(name, n, levels) {
  a <- round(rnorm(n, 50, 10), 2)
  d <- data.frame(
    a = a, b = round(0.05 * a + rexp(n) + 0.1, 3), c = round(runif(n, -3, 3), 2), noise = round(rnorm(n), 2),
    g = sample(rep_len(c("east", "north", "west"), n)), h = sample(rep_len(sprintf("h%02d", 1:levels), n)),
    w = round(runif(n, 0.5, 3), 1), k = sample(1:4, n, TRUE), firm = sprintf("f%d", sample(rep_len(1:12, n))),
    day = 1:n, fold = sample(rep_len(1:4, n)))
  signal <- 0.8 * d$a - 3 * d$b + 2 * d$c + c(east = 0, north = 4, west = -3)[d$g] + as.integer(factor(d$h)) %% 3
  d$y <- round(60 + signal + as.numeric(arima.sim(list(ar = 0.3), n)) * (2 + d$b), 3)
  d$sold <- ifelse(runif(n) < plogis((signal - mean(signal)) / 9), "Yes", "No")
  d$apart <- ifelse(d$g == "west", "No", d$sold)
  path <- sprintf("tests/reference/%s.csv", name)
  write.csv(d, path, row.names = FALSE, quote = FALSE)
  path
}
small <- made_up("small", 45, 3)
medium <- made_up("medium", 300, 5)
many_levels <- made_up("many_levels", 700, 40)
corolla <- "sample_data/toyota_corolla.csv"
bank <- "sample_data/universal_bank.csv"
ten <- "Price ~ Age_08_04 + KM + Fuel_Type + HP + Met_Color + Automatic + CC + Doors + Quarterly_Tax + Weight"
loan <- "`Personal Loan` ~ Age + Income + Family + CCAvg + C(Education) + Mortgage + `CD Account` + Online"
usual <- "y ~ a + b + c + noise + g + h"
binary <- "sold ~ a + b + c + noise + g + h"

load <- function(file) read.csv(file, stringsAsFactors = TRUE, check.names = FALSE)
in_r <- function(text) as.formula(gsub("C\\(", "factor(", gsub("poly\\((\\w+), (\\d)\\)", "poly(\\1, \\2, raw = TRUE)", text)))
tight <- glm.control(epsilon = 1e-14, maxit = 200)
model <- function(file, text, weights = NULL) {
  d <- load(file)
  given <- c(list(in_r(text), data = d), if (!is.null(weights)) list(weights = d[[weights]]))
  if (grepl("^(sold|apart|`Personal)", text)) do.call(glm, c(given, list(family = binomial, control = tight)))
  else do.call(lm, given)
}
columns <- function(table) list(estimate = I(unname(table[, 1])), std_error = I(unname(table[, 2])),
                                statistic = I(unname(table[, 3])), p_value = I(unname(table[, 4])))
test <- function(result) list(statistic = unname(result$statistic), p_value = unname(result$p.value))
case <- function(file, options, ...) list(file = file, options = options, ...)
term_tests <- function(m, ...) {
  table <- Anova(m, ...)
  table <- table[rownames(table) != "Residuals", ]
  list(df = I(table$Df), statistic = I(table[[grep("^(F|F value|LR Chisq|Chisq)$", names(table))]]),
       p_value = I(table[[ncol(table)]]))
}
inflation <- function(m) { v <- suppressWarnings(suppressMessages(vif(m))); I(unname(if (is.matrix(v)) v[, 1] else v)) }

linear <- function(file, text, weights = NULL, checked = TRUE) {
  m <- model(file, text, weights)
  s <- summary(m)
  top <- order(-cooks.distance(m))[1:3]
  found <- case(file, c(list(formula = text), weights = weights),
    coefficients = c(columns(s$coefficients), list(ci_low = I(unname(confint(m)[, 1])), ci_high = I(unname(confint(m)[, 2])))),
    terms = term_tests(m),
    fit = list(r2 = s$r.squared, adj_r2 = s$adj.r.squared, sigma = s$sigma, f = unname(s$fstatistic[1]),
               sse = deviance(m), log_likelihood = as.numeric(logLik(m)), aic = AIC(m), bic = BIC(m), df_resid = m$df.residual),
    influence = list(row = top + 1, leverage = unname(hatvalues(m)[top]), studentized = unname(rstudent(m)[top]),
                     cooks_d = unname(cooks.distance(m)[top])))
  if (!checked) return(found)
  e <- resid(m); y <- fitted(m) + e; f <- fitted(m)
  free <- hatvalues(m) < 1 - 1e-10  # A row of leverage 1 cannot be predicted from the others.
  left_out <- (e / (1 - hatvalues(m)))[free]
  moment <- function(k) mean(e^k) / mean(e^2)^(k / 2)
  found$terms$vif <- inflation(m)
  found$coefficients$standardized <- I(c(NA, unname(coef(m) * apply(model.matrix(m), 2, sd) / sd(y))[-1]))
  found$tests <- list(reset = test(resettest(m)), shapiro_wilk = test(shapiro.test(e)), breusch_pagan = test(bptest(m)),
    white = test(bptest(m, ~ f + I(f^2), data = data.frame(f = f))), breusch_godfrey = test(bgtest(m)),
    durbin_watson = test(dwtest(m, alternative = "two.sided", iterations = 300)),
    jarque_bera = list(statistic = length(e) * (moment(3)^2 / 6 + (moment(4) - 3)^2 / 24)))
  if (!grepl("^log", text)) found$left_out <- list(me = mean(left_out), mae = mean(abs(left_out)),
    mape = 100 * mean(abs(left_out / y[free])), mse = mean(left_out^2), rmse = sqrt(mean(left_out^2)))
  found
}

logistic <- function(file, text, weights = NULL) {
  m <- model(file, text, weights)
  found <- case(file, c(list(formula = text), weights = weights), coefficients = columns(summary(m)$coefficients),
    terms = c(term_tests(m), list(vif = inflation(m))),
    fit = list(deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m), bic = BIC(m),
               mcfadden_r2 = 1 - deviance(m) / m$null.deviance))
  top <- order(-cooks.distance(m))[1:3]
  found$influence <- list(row = top + 1, leverage = unname(hatvalues(m)[top]), studentized = unname(rstudent(m)[top]),
                          cooks_d = unname(cooks.distance(m)[top]))
  if (is.null(weights)) found$train <- list(auc = as.numeric(auc(m$y, fitted(m), quiet = TRUE)),
    brier = mean((m$y - fitted(m))^2), accuracy = mean((fitted(m) >= 0.5) == m$y))
  if (is.null(weights)) {
    # Rao's score tests of added columns, and Hosmer and Lemeshow's test on tenths of the rows.
    x <- model.matrix(m); eta <- m$linear.predictors; p <- fitted(m)
    rao <- function(extra) {
      table <- anova(glm(m$y ~ x - 1, binomial, control = tight), glm(m$y ~ x + extra - 1, binomial, control = tight), test = "Rao")
      list(statistic = table$Rao[2], p_value = table[2, "Pr(>Chi)"])
    }
    tenth <- floor((rank(eta) - 0.5) / length(p) * 10)
    expects <- tapply(p, tenth, sum); size <- tapply(p, tenth, length)
    hl <- sum((tapply(m$y, tenth, sum) - expects)^2 / (expects * (1 - expects / size)))
    found$tests <- list(reset = rao(cbind(eta^2, eta^3)))
    if ("c" %in% colnames(x)) found$tests$`curvature[c]` <- rao(x[, "c"]^2)
    if (min(expects * (1 - expects / size)) > 0.5) found$tests$hosmer_lemeshow <- list(statistic = hl, p_value = pchisq(hl, 8, lower.tail = FALSE))
  }
  found
}

robust <- function(file, text, se = NULL, cluster = NULL, weights = NULL) {
  m <- model(file, text, weights)
  df <- if (inherits(m, "glm")) Inf else if (is.null(cluster)) m$df.residual else 11
  v <- if (!is.null(cluster)) vcovCL(m, load(file)[[cluster]])
       else if (se == "hac") NeweyWest(m, lag = floor(4 * (nobs(m) / 100)^(2 / 9)), prewhite = FALSE)
       else vcovHC(m, toupper(se))
  found <- case(file, c(list(formula = text), se = se, cluster = cluster, weights = weights),
                coefficients = columns(coeftest(m, v, df = df)))
  if (is.null(cluster) && is.finite(df)) found$terms <- term_tests(m, vcov. = v)
  found
}

firth <- function(file, text) {
  m <- glm(in_r(text), binomial, load(file), method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 1000)
  case(file, list(formula = text), coefficients = columns(summary(m)$coefficients))
}

penalised <- function(file, text, mix, lambda, weights = NULL) {
  m <- model(file, text, weights)
  is_binary <- inherits(m, "glm")
  fit <- glmnet(model.matrix(m)[, -1], if (is_binary) m$y else model.response(m$model), weights = if (!is.null(weights)) load(file)[[weights]],
                family = if (is_binary) "binomial" else "gaussian", alpha = mix, lambda = lambda, thresh = 1e-22, maxit = 1e7)
  method <- if (mix == 0) list(method = "ridge") else if (mix == 1) list(method = "lasso") else list(method = "elastic-net", l1_ratio = mix)
  case(file, c(list(formula = text, lambda = lambda), method, weights = weights), coefficients = list(estimate = I(as.numeric(coef(fit)))))
}

absolute <- function(file, text, method) {
  d <- load(file)
  y <- d[[all.vars(in_r(text))[1]]]
  m <- do.call(rq, list(in_r(text), data = d, weights = if (method == "mape") 1 / abs(y) else rep(1, length(y))))
  e <- y - model.matrix(in_r(text), d) %*% coef(m)
  case(file, list(formula = text, method = method), coefficients = list(estimate = I(unname(coef(m)))),
       least = if (method == "mape") 100 * mean(abs(e / y)) else mean(abs(e)))
}

our_name <- function(term) gsub("factor\\((\\w+)\\)|`", "\\1", term)
by_criterion <- function(file, text, method, criterion) {
  full <- model(file, text)
  start <- if (method == "backward") full else update(full, . ~ 1)
  path <- step(start, scope = list(upper = formula(full), lower = ~1), direction = sub("stepwise", "both", method),
               k = if (criterion == "bic") log(nobs(full)) else 2, trace = 0)$anova[-1, ]
  case(file, list(formula = text, method = method, criterion = criterion),
       steps = list(action = I(ifelse(startsWith(as.character(path$Step), "+"), "enter", "remove")),
                    term = I(our_name(substring(path$Step, 3))), criterion = I(path$AIC)))
}
by_p <- function(file, text, method) {
  full <- model(file, text)
  m <- if (method == "backward") full else update(full, . ~ 1)
  kind <- if (inherits(m, "glm")) "LRT" else "F"
  steps <- list(action = character(), term = character(), p_value = numeric())
  repeat {
    out <- drop1(m, test = kind)[-1, ]
    into <- if (method != "backward" && length(add.scope(m, formula(full)))) add1(m, formula(full), test = kind)[-1, ]
    if (method != "forward" && nrow(out) && max(out[[ncol(out)]]) > 0.05) {
      at <- which.max(out[[ncol(out)]]); move <- list("remove", rownames(out)[at], out[at, ncol(out)])
    } else if (!is.null(into) && min(into[[ncol(into)]]) < 0.05) {
      at <- which.min(into[[ncol(into)]]); move <- list("enter", rownames(into)[at], into[at, ncol(into)])
    } else break
    m <- update(m, paste(". ~ .", if (move[[1]] == "enter") "+" else "-", move[[2]]))
    steps <- Map(c, steps, list(move[[1]], our_name(move[[2]]), move[[3]]))
  }
  case(file, list(formula = text, method = method), steps = lapply(steps, I))
}

predicted <- function(file, text, weights = NULL) {
  m <- model(file, text, weights)
  new <- load(file)[1:5, ]
  bounds <- function(kind) lapply(as.data.frame(predict(m, new, interval = kind, weights = if (is.null(weights)) 1 else new[[weights]])), I)
  case(file, c(list(formula = text), weights = weights), prediction = bounds("prediction"), mean = bounds("confidence"))
}

cross_validated <- function(file, text) {
  d <- load(file)
  e <- unlist(lapply(1:4, function(k) d$y[d$fold == k] - predict(lm(in_r(text), d[d$fold != k, ]), d[d$fold == k, ])))
  case(file, list(formula = text, fold_column = "fold"),
       left_out = list(me = mean(e), mae = mean(abs(e)), rmse = sqrt(mean(e^2)), r2 = 1 - sum(e^2) / sum((d$y - mean(d$y))^2)))
}

each <- function(choices, make) lapply(choices, make)
methods <- c("forward", "backward", "stepwise")
selected <- function(file, text) c(each(methods, function(m) by_p(file, text, m)),
  each(methods, function(m) by_criterion(file, text, m, "aic")), each(methods, function(m) by_criterion(file, text, m, "bic")))
mixes <- function(file, text, lambda) each(c(0, 0.3, 1), function(mix) penalised(file, text, mix, lambda))

expected <- suppressWarnings(list(
  linear = list(
    linear(corolla, ten), linear(small, usual), linear(medium, usual), linear(many_levels, usual),
    linear(corolla, "log(Price) ~ Age_08_04 + I(Age_08_04^2) + Fuel_Type*KM"),
    linear(medium, "y ~ poly(a, 3) + log(b) + exp(c) + sqrt(w) + log1p(k) + I(a/b - 2*c)"),
    linear(medium, "y ~ (a + g + C(k))^2 - a:C(k)"), linear(many_levels, "y ~ h*g + a"),
    linear(medium, "y ~ g + a:g", checked = FALSE), linear(medium, "y ~ a + g + h - 1", checked = FALSE),
    linear(many_levels, "y ~ 0 + h + a", checked = FALSE),
    linear(medium, usual, "w", checked = FALSE), linear(many_levels, usual, "w", checked = FALSE)),
  robust = c(
    each(c("hc1", "hc3", "hac"), function(se) robust(corolla, ten, se)),
    each(c("hc1", "hc3", "hac"), function(se) robust(many_levels, usual, se, weights = "w")),
    each(c("hc1", "hc3", "hac"), function(se) robust(medium, binary, se)),
    list(robust(medium, "y ~ a*g + b", "hc3"), robust(medium, usual, cluster = "firm"),
         robust(many_levels, usual, cluster = "firm", weights = "w"), robust(medium, binary, cluster = "firm"))),
  logistic = list(logistic(bank, loan), logistic(small, "sold ~ a + c + g"), logistic(medium, binary),
    logistic(many_levels, binary), logistic(medium, "sold ~ a*g + log(b)"), logistic(medium, binary, "k")),
  firth = list(firth(small, "apart ~ a + c + g"), firth(medium, "apart ~ a + b + g + h")),
  penalised = c(mixes(corolla, ten, 100), mixes(medium, usual, 0.4), mixes(many_levels, usual, 0.2),
    mixes(bank, loan, 0.005), mixes(medium, binary, 0.02), mixes(many_levels, binary, 0.01),
    list(penalised(medium, usual, 0.5, 0.4, "w"))),
  absolute = c(each(c("mae", "mape"), function(m) absolute(corolla, ten, m)),
    each(c("mae", "mape"), function(m) absolute(medium, "y ~ a + b + c + g", m))),
  selection = c(selected(corolla, ten), selected(medium, "y ~ a*g + b + c + noise + h + C(k)"),
    selected(medium, binary), list(by_criterion(bank, loan, "backward", "aic"), by_p(bank, loan, "stepwise"))),
  predicted = list(predicted(corolla, ten), predicted(medium, "y ~ poly(a, 2) + g*b"), predicted(many_levels, usual, "w")),
  cross_validated = list(cross_validated(medium, usual), cross_validated(many_levels, usual))))
lines <- sapply(names(expected), function(kind) sprintf('"%s": [\n%s\n]', kind,
  paste(sapply(expected[[kind]], toJSON, auto_unbox = TRUE, digits = NA, na = "null"), collapse = ",\n")))
writeLines(sprintf("{\n%s\n}", paste(lines, collapse = ",\n")), "tests/reference/expected.json")
