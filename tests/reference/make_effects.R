# marginaleffects' mean slopes and emmeans' adjusted means, in effects.json. Run from the project's root, with
# marginaleffects, emmeans, sandwich, nnet, ordinal and jsonlite:  Rscript tests/reference/make_effects.R
library(splines)
library(marginaleffects)
library(emmeans)
d <- read.csv("tests/reference/targets.csv", stringsAsFactors = TRUE)
d <- d[c("a", "b", "g", "years", "size", "sold", "claims", "cost", "rating", "choice")]
d$rating <- factor(d$rating, c("poor", "fair", "good", "excellent"), ordered = TRUE)
tight <- glm.control(epsilon = 1e-14, maxit = 200)
families <- list(linear = gaussian(), logistic = binomial(), poisson = poisson(), gamma = Gamma("log"))
named <- function(values, names) as.list(setNames(values, names))

slopes <- function(model, vcov = TRUE) {
  s <- avg_slopes(model, variables = c("a", "b", "g"), vcov = vcov, numderiv = "richardson")
  names <- ifelse(s$term == "g", sprintf("g[%s]", sub(" - east", "", s$contrast)), s$term)
  if (!is.null(s$group)) names <- paste0(s$group, ": ", names)
  list(estimate = named(s$estimate, names), std_error = named(s$std.error, names))
}

case <- function(formula, family, se = "classical") {
  # For a glm, marginaleffects 0.32 would take new knots from the shifted rows, so they are written out.
  fixed <- formula
  for (x in c("a", "b")) {
    knots <- sprintf("%.17g", quantile(d[[x]], 0:3 / 3))
    spelt <- sprintf("ns(%s, knots = c(%s, %s), Boundary.knots = c(%s, %s))", x, knots[2], knots[3], knots[1], knots[4])
    fixed <- sub(sprintf("ns(%s, 3)", x), spelt, fixed, fixed = TRUE)
  }
  f <- as.formula(fixed)
  model <- if (family == "linear") lm(f, d) else glm(f, families[[family]], d, control = tight)
  vcov <- if (se == "hc3") sandwich::vcovHC(model, "HC3") else vcov(model)
  means <- emmeans(model, "g", counterfactuals = "g", vcov. = vcov)
  m <- as.data.frame(means)
  pairs <- as.data.frame(summary(contrast(means, "revpairwise"), infer = TRUE))
  names <- gsub("(east|north|west)", "g[\\1]", pairs$contrast)
  cells <- sprintf("g[%s]", m$g)
  list(options = list(formula = formula, family = family, se = se, means = "g"), effects = slopes(model, vcov),
       means = list(estimate = named(m[[2]], cells), std_error = named(m$SE, cells)),
       contrasts = list(estimate = named(pairs$estimate, names), std_error = named(pairs$SE, names),
                        p_value = named(pairs$p.value, names), ci_low = named(pairs[[5]], names)))
}

classes <- function(model, family) {
  list(options = list(formula = deparse(formula(model)), family = family, se = "classical"), effects = slopes(model))
}

jsonlite::write_json(list(
  case("size ~ ns(a, 3) + log(b) * g", "linear"),
  case("size ~ a * b + a * g", "linear", "hc3"),
  case("sold ~ ns(a, 3) + b * g", "logistic"),
  case("claims ~ a * g + ns(b, 3)", "poisson"),
  case("cost ~ a * g + ns(b, 3)", "gamma"),
  classes(nnet::multinom(choice ~ a + b * g, d, reltol = 1e-15, maxit = 2000, trace = FALSE), "multinomial"),
  classes(ordinal::clm(rating ~ a + b * g, data = d), "ordinal")
), "tests/reference/effects.json", digits = 10, auto_unbox = TRUE)
