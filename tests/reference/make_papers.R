# Writes papers.json from panel.csv. Run from the project's root, with car, jsonlite, mice and sandwich.
panel <- read.csv("tests/reference/panel.csv", stringsAsFactors = TRUE)
panel$event <- as.integer(panel$y > median(panel$y))
families <- list(y = gaussian(), event = binomial(), count = poisson())
fitted <- function(target, right, data = panel) {
  formula <- reformulate(right, target)
  if (target == "y") lm(formula, data) else glm(formula, families[[target]], data, control = list(epsilon = 1e-14))
}
last <- function(table, key) tail(table[[key]], 1)

tests <- lapply(setNames(nm = names(families)), function(target) {
  small <- fitted(target, "x")
  large <- fitted(target, c("x", "z1", "g"))
  nested <- anova(small, large, test = if (target == "y") "F" else "Chisq")
  hypothesis <- function(...) {
    found <- car::linearHypothesis(large, c("x = 2*z1", "gb - gc = 0.1"), ...)
    c(last(found, ncol(found) - 1), last(found, ncol(found)))
  }
  list(
    nested = c(last(nested, ncol(nested) - 1), last(nested, ncol(nested))),
    classical = hypothesis(),
    hc3 = hypothesis(vcov. = sandwich::vcovHC(large, "HC3"))
  )
})

gappy <- panel[1:120, c(names(families), "x", "z1", "g")]
gappy$x[seq(1, 120, 5)] <- NA
gappy$g[seq(2, 120, 9)] <- NA
imputed <- mice::mice(gappy, m = 4, seed = 1, printFlag = FALSE)
pooled <- lapply(setNames(nm = names(families)), function(target) {
  fits <- lapply(mice::complete(imputed, "all"), function(data) fitted(target, c("x", "z1", "g"), data))
  found <- mice::pool(mice::as.mira(fits))
  c(as.list(summary(found)[c("estimate", "std.error", "df", "p.value")]), list(fmi = found$pooled$fmi))
})
filled <- lapply(1:4, function(i) list(x = imputed$imp$x[[i]], g = as.character(imputed$imp$g[[i]])))
jsonlite::write_json(list(tests = tests, filled = filled, pooled = pooled), "tests/reference/papers.json", digits = 12)
