# Usage: Rscript fit.R JOB FILE TARGET. Prints each coefficient's name and value.
args <- commandArgs(TRUE)
d <- data.table::fread(args[2], stringsAsFactors = TRUE, data.table = FALSE, nThread = parallel::detectCores())
f <- reformulate(".", args[3])
checked <- function(m) {
  e <- resid(m)
  list(summary(m), shapiro.test(sample(e, min(5000, length(e)))), lmtest::bptest(m), sum(diff(e)^2) / sum(e^2),
       max(cooks.distance(m)))
  coef(m)
}
b <- switch(args[1],
  linear = checked(lm(f, d)),
  backward = checked(step(lm(f, d), direction = "backward", trace = 0)),
  lasso = coef(glmnet::cv.glmnet(model.matrix(f, d)[, -1], d[[args[3]]]))[, 1],
  logistic = coef(summary(glm(f, binomial, d)))[, 1])
cat(sprintf("coefficient %s %.12g\n", names(b), b), sep = "")
