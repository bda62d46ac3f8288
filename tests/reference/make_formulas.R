# Seeded random formulas, and what R's model.matrix makes of each on medium.csv. Run from the project's root:
#   Rscript tests/reference/make_formulas.R
set.seed(2)
d <- read.csv("tests/reference/medium.csv", stringsAsFactors = TRUE)
atoms <- c("a", "b", "c", "g", "g", "sold", "C(k)", "log(b)", "poly(c, 2)")
random <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(atoms, 1))
  inner <- function() random(depth - 1)
  switch(sample(9, 1, prob = c(5, 3, 3, 1, 1, 1, 1, 1, 1)),
    paste(inner(), "+", inner()), sprintf("(%s):(%s)", inner(), inner()), sprintf("%s * (%s)", inner(), inner()),
    sprintf("(%s + %s)^%d", inner(), inner(), sample(2:3, 1)), paste(inner(), "-", sample(atoms, 1)),
    sprintf("(%s - 1)", inner()), sprintf("(%s + %s)", sample(0:1, 1), inner()),
    sprintf("(%s)/%s", inner(), sample(atoms, 1)), sprintf("%s:%s", sample(atoms, 1), inner()))
}
texts <- c("(a + b - 1)", "(1 + a):g", "a + a:g - 1", "a - (b - 1)", "-1 + a + 1", "(a + b + c + noise + w + k + day + fold)^6",
           replicate(400, random(3)))
found <- list()
for (text in unique(paste("y ~", texts))) {
  x <- model.matrix(as.formula(gsub("C\\(", "factor(", gsub(", 2\\)", ", 2, raw = TRUE)", text))), d)
  # One number for each column: its sum, with the rows weighted unevenly.
  if (ncol(x) %in% c(2:60, 247)) found[[text]] <- I(signif(unname(drop(sqrt(d$day) %*% x)), 10))
}
lines <- sprintf('"%s": %s', names(found), sapply(found, jsonlite::toJSON, digits = NA))
writeLines(sprintf("{\n%s\n}", paste(lines, collapse = ",\n")), "tests/reference/formulas.json")
