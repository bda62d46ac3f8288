# clubSandwich's CR2 errors and Satterthwaite degrees of freedom, in clusters.json.
# Run from the project's root, with clubSandwich and jsonlite:  Rscript tests/reference/make_clusters.R
suppressMessages(library(clubSandwich))
d <- read.csv("tests/reference/targets.csv", stringsAsFactors = TRUE)
# Six clusters, of very different sizes.
d$few <- findInterval(seq_len(nrow(d)), c(1, 6, 20, 50, 110, 200))
d$late <- as.numeric(d$few > 4)
tight <- glm.control(epsilon = 1e-14, maxit = 200)

case <- function(formula, cluster, family = "linear", weights = NULL, shown = NULL) {
  d$w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  f <- as.formula(formula)
  environment(f) <- environment()
  model <- switch(family, linear = lm(f, d, weights = w), logistic = glm(f, binomial(), d, control = tight),
                  poisson = glm(f, poisson(), d, control = tight))
  table <- coef_test(model, vcov = "CR2", cluster = d[[cluster]])
  rows <- if (is.null(shown)) seq_len(nrow(table)) else shown
  list(options = c(list(formula = formula, cluster = cluster, family = family), weights = weights), rows = I(rows - 1),
       std_error = I(table$SE[rows]), df = I(table$df_Satt[rows]), p_value = I(table$p_Satt[rows]))
}

jsonlite::write_json(list(
  case("size ~ a + b + g", "firm"),
  case("size ~ a + b + late", "few"),
  case("size ~ a + b + firm", "firm", shown = 2:3),
  case("size ~ a + b + g", "firm", weights = "years"),
  case("size ~ a + b + late", "few", weights = "years"),
  case("sold ~ a + b + g", "firm", "logistic"),
  case("claims ~ a + b + late", "few", "poisson")
), "tests/reference/clusters.json", digits = 12, auto_unbox = TRUE)
