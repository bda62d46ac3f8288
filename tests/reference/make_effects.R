# Mean slopes and steps in the target's units, with delta-method errors, from R's own predictions, in effects.json.
# Run from the project's root, with jsonlite:  Rscript tests/reference/make_effects.R
library(splines)
d <- read.csv("tests/reference/targets.csv", stringsAsFactors = TRUE)
tight <- glm.control(epsilon = 1e-14, maxit = 200)
families <- list(linear = gaussian(), logistic = binomial(), poisson = poisson())

case <- function(formula, family) {
  model <- glm(as.formula(formula), families[[family]], d, control = tight)
  at <- function(beta, column, values) {
    model$coefficients <- beta
    d[[column]] <- values
    mean(predict(model, d, type = "response"))
  }
  slope <- function(beta, column) (at(beta, column, d[[column]] + 1e-4) - at(beta, column, d[[column]] - 1e-4)) / 2e-4
  step <- function(beta, level) at(beta, "g", factor(level, levels(d$g))) - at(beta, "g", factor("east", levels(d$g)))
  all <- function(beta) c(a = slope(beta, "a"), b = slope(beta, "b"), `g[north]` = step(beta, "north"),
                          `g[west]` = step(beta, "west"))
  h <- 1e-3 * sqrt(diag(vcov(model)))
  jacobian <- sapply(seq_along(h), function(j) {
    move <- h * (seq_along(h) == j)
    (all(coef(model) + move) - all(coef(model) - move)) / (2 * h[j])
  })
  list(options = list(formula = formula, family = family), estimate = as.list(all(coef(model))),
       std_error = as.list(sqrt(diag(jacobian %*% vcov(model) %*% t(jacobian)))))
}

jsonlite::write_json(list(
  case("size ~ ns(a, 3) + log(b) * g", "linear"),
  case("sold ~ ns(a, 3) + b * g", "logistic"),
  case("claims ~ a * g + ns(b, 3)", "poisson")
), "tests/reference/effects.json", digits = 10, auto_unbox = TRUE)
