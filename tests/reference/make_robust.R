# robustbase's MM fits of targets.csv with twenty rows spoilt, in robust.json.
# Run from the project's root, with robustbase and jsonlite:  Rscript tests/reference/make_robust.R
set.seed(1)
d <- read.csv("tests/reference/targets.csv")
d[1:20, "a"] <- d[1:20, "a"] + 60
d[1:20, "size"] <- d[1:20, "size"] - 15
jsonlite::write_json(lapply(c("size ~ a + b + g", "cost ~ a + b"), function(formula) {
  model <- robustbase::lmrob(as.formula(formula), d)
  list(formula = formula, estimate = unname(coef(model)), std_error = unname(sqrt(diag(vcov(model)))),
       set_aside = I(unname(which(model$rweights < 0.1 / nrow(d))) + 1))
}), "tests/reference/robust.json", digits = 10, auto_unbox = TRUE)
