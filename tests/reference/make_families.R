# Makes targets.csv, a made-up table with a target of each kind, and R's results for it in families.json.
# Run from the project's root, with MASS, ordinal, nnet, car, sandwich, glmnet, brglm2 and jsonlite:
#   Rscript tests/reference/make_families.R
suppressMessages(for (p in c("splines", "MASS", "ordinal", "nnet", "car", "sandwich", "glmnet", "brglm2", "jsonlite"))
  library(p, character.only = TRUE))
set.seed(3)
n <- 360
d <- data.frame(a = round(rnorm(n, 50, 10), 2), b = round(rexp(n) + 0.1, 3), noise = round(rnorm(n), 2),
                g = sample(rep_len(c("east", "north", "west"), n)), years = round(runif(n, 0.5, 4), 1),
                k = sample(1:3, n, TRUE), firm = sprintf("f%d", sample(rep_len(1:24, n))), fold = sample(rep_len(1:3, n)))
s <- 0.04 * (d$a - 50) - 0.4 * d$b + c(east = 0, north = 0.5, west = -0.4)[d$g]
d$size <- round(20 + 4 * s + rnorm(n), 3)
d$sold <- ifelse(2 * s + rlogis(n) > -0.5, "Yes", "No")
d$claims <- rpois(n, d$years * exp(0.6 + s))
d$visits <- rnbinom(n, mu = d$years * exp(1 + s), size = 1.5)
d$cost <- round(rgamma(n, 3, 3 / exp(5 + s)), 2)
d$rating <- as.character(cut(2 * s + rlogis(n), c(-Inf, -2, -0.5, 1, Inf), c("poor", "fair", "good", "excellent")))
d$choice <- c("bus", "car", "train")[max.col(cbind(0, 2 * s + 0.5, 0.6 * d$b - 0.5) - log(matrix(rexp(3 * n), n)))]
d$none <- ifelse(d$g == "west", 0, d$claims)
d$gappy <- ifelse(runif(n) < 0.1, NA, d$noise)
write.csv(d, "tests/reference/targets.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("tests/reference/targets.csv", stringsAsFactors = TRUE)
d$rating <- ordered(d$rating, c("poor", "fair", "good", "excellent"))
new <- transform(d[1:5, ], a = c(5, a[2:4], 95))
tight <- glm.control(epsilon = 1e-14, maxit = 200)

targets <- c(linear = "size", logistic = "sold", probit = "sold", poisson = "claims", `negative-binomial` = "visits",
             gamma = "cost", ordinal = "rating", multinomial = "choice")
links <- list(logistic = binomial(), probit = binomial("probit"), poisson = poisson(), gamma = Gamma("log"))
counts <- c("poisson", "negative-binomial")
model <- function(family, right, weights = NULL, data = d, target = targets[[family]], ...) {
  text <- paste(target, "~", right, if (family %in% counts) "+ offset(log(years))")
  given <- c(list(as.formula(text), data = data, ...), if (!is.null(weights)) list(weights = data[[weights]]))
  switch(family, linear = do.call(lm, given), `negative-binomial` = do.call(glm.nb, c(given, list(control = tight))),
    ordinal = do.call(clm, c(given, list(control = clm.control(gradTol = 1e-11, relTol = 1e-11)))),
    multinomial = do.call(multinom, c(given, list(reltol = 1e-16, maxit = 5000, trace = FALSE, Hess = TRUE))),
    do.call(glm, c(given, list(family = links[[family]], control = tight))))
}
options_of <- function(family, right, ...) c(list(family = family, formula = paste(targets[[family]], "~", right)),
                                             if (family %in% counts) list(exposure = "years"), list(...))
flat <- function(x) I(unname(as.numeric(if (is.matrix(x)) t(x) else x)))
predicted <- function(m, rows) {
  if (inherits(m, "clm")) predict(m, rows[names(rows) != "rating"])$fit
  else predict(m, rows, type = if (inherits(m, "multinom")) "probs" else "response")
}
term_tests <- function(family, m, right, weights) {
  if (family != "ordinal") {
    table <- if (family %in% c("gamma", "linear")) Anova(m, test.statistic = "F") else Anova(m)
    return(I(na.omit(table[[grep("^(F|F value|F values|LR Chisq)$", names(table))]])[seq_along(labels(terms(m))) ]))
  }
  all <- labels(terms(m))
  I(sapply(all, function(term) 2 * (m$logLik - model(family, paste(setdiff(all, term), collapse = "+"), weights)$logLik), USE.NAMES = FALSE))
}
fitted_case <- function(family, right, weights = NULL, with_terms = TRUE) {
  m <- model(family, right, weights)
  found <- list(options = c(options_of(family, right, se = "classical"), weights = weights),
    coefficients = list(estimate = flat(coef(m)), std_error = flat(sqrt(diag(vcov(m))))),
    fit = c(list(log_likelihood = as.numeric(logLik(m)), aic = AIC(m)), theta = if (family == "negative-binomial") m$theta),
    predicted = flat(predicted(m, new)))
  if (inherits(m, "glm")) {
    found$fit <- c(found$fit, deviance = deviance(m), null_deviance = m$null.deviance)
    found$coefficients$p_value <- flat(summary(m)$coefficients[, 4])
  }
  if (with_terms) found$terms <- list(statistic = term_tests(family, m, right, weights))
  found
}
robust_case <- function(family, se) {
  m <- model(family, usual)
  v <- if (se == "cluster") vcovCL(m, d$firm, type = if (family == "linear") "HC1" else "HC0") else vcovHC(m, toupper(se))
  list(options = c(options_of(family, usual), if (se == "cluster") list(se = "hc1", cluster = "firm") else list(se = se)),
       coefficients = list(std_error = flat(sqrt(diag(v)))))
}
penalised_case <- function(family, mix) {
  m <- model(family, usual)
  link <- if (family == "negative-binomial") negative.binomial(m$theta) else if (family == "poisson") "poisson" else links[[family]]
  glmnet.control(epsnr = 1e-14, mxitnr = 500)
  fit <- glmnet(model.matrix(m)[, -1], m$y, family = link, alpha = mix, lambda = 0.03, thresh = 1e-22, maxit = 1e7,
                offset = if (family %in% counts) log(d$years))
  list(options = options_of(family, usual, method = if (mix) "lasso" else "ridge", lambda = 0.03),
       coefficients = list(estimate = flat(as.numeric(coef(fit)))))
}
held_out_case <- function(family) {
  losses <- unlist(lapply(1:3, function(k) {
    held <- d[d$fold == k, ]; y <- held[[targets[[family]]]]
    p <- predicted(model(family, usual, data = d[d$fold != k, ]), held)
    if (is.matrix(p)) -log(p[cbind(seq_along(y), as.integer(y))])
    else if (is.factor(y)) -log(ifelse(y == "Yes", p, 1 - p))
    else (if (family == "gamma") Gamma() else poisson())$dev.resids(y, p, 1)
  }))
  list(options = options_of(family, usual, fold_column = "fold"),
       left_out = setNames(list(mean(losses)), if (family %in% c(counts, "gamma")) "deviance" else "log_loss"))
}
selection_case <- function(family) {
  m <- model(family, usual)
  if (family == "negative-binomial") m <- do.call(glm, list(formula(m), negative.binomial(m$theta), d, control = tight))
  capture.output(path <- step(m, trace = 0))
  list(options = options_of(family, usual, se = "classical", method = "backward", criterion = "aic"),
       chosen = I(labels(terms(path))))
}

usual <- "a + b + noise + g"
families <- names(targets)
glms <- c("probit", counts, "gamma")
firth <- glm(none ~ a + g + offset(log(years)), poisson, d, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 1000)
expected <- suppressWarnings(suppressMessages(list(
  fitted = c(lapply(families, fitted_case, usual), lapply(families[-1], fitted_case, usual, "k"),
    lapply(families, fitted_case, "ns(a, 4) + scale(b)*g + factor(k)", with_terms = FALSE),
    lapply(c("ns(b, df = 1) + I(a > 50 & g != 'west')", "ns(log(b), 7):g + scale(a^2) + gappy", "ns(years, 2) + I(k <= 1 | noise >= 1)"),
           fitted_case, family = "linear", with_terms = FALSE)),
  compared = c(lapply(glms, robust_case, "hc1"), lapply(glms, robust_case, "hc3"), lapply(c(glms, "ordinal"), robust_case, "cluster"),
    lapply(glms, penalised_case, 0), lapply(glms, penalised_case, 1), lapply(families[-1], held_out_case),
    list(list(options = list(formula = "none ~ a + g", exposure = "years", se = "classical"),
              coefficients = list(estimate = flat(coef(firth)), std_error = flat(sqrt(diag(vcov(firth)))))))),
  selected = lapply(families[-(1:2)], selection_case))))
lines <- sapply(names(expected), function(kind) sprintf('"%s": [\n%s\n]', kind,
  paste(sapply(expected[[kind]], toJSON, auto_unbox = TRUE, digits = NA, na = "null"), collapse = ",\n")))
writeLines(sprintf("{\n%s\n}", paste(lines, collapse = ",\n")), "tests/reference/families.json")
