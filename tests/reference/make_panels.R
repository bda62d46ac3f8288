# Simulated panels, and fixest's, AER's and sandwich's figures on them, in panel.csv and panels.json.
# Run from the project's root, with fixest, AER, sandwich and jsonlite:  Rscript tests/reference/make_panels.R
library(fixest)
set.seed(18)
d <- expand.grid(year = 2001:2008, id = 1:60)
n <- nrow(d)
# Workers move only among the firms of their own island.
d$island <- (d$id - 1) %/% 30
d$firm <- paste0("f", d$island * 6 + ifelse(runif(n) < 0.3, sample(6, n, TRUE), d$id %% 6 + 1))
d$region <- (d$id - 1) %/% 5
own <- rnorm(60)[d$id]
shared <- rnorm(n)
d$z1 <- round(rnorm(n), 3)
d$z2 <- round(rnorm(n) + own / 2, 3)
d$x <- round(own + rnorm(n) + (d$year - 2004) / 4, 3)
d$g <- sample(c("a", "b", "c"), n, TRUE)
d$e <- round(0.6 * d$z1 + 0.5 * d$z2 + shared + rnorm(n), 3)
d$w <- round(runif(n, 0.5, 3), 2)
d$y <- round(2 * own + d$x + d$e + (d$g == "b") + nchar(d$firm) + shared + rnorm(n) * (1 + abs(d$x) / 2), 3)
d$count <- rpois(n, d$w * exp(1.2 * own + 0.3 * d$x - 1 + rnorm(n, sd = 0.4)))
# The unbalanced panel has singletons.
d$kept <- as.integer(runif(n) < ifelse(d$id %% 4 == 0, 0.2, 0.75))
write.csv(d, "tests/reference/panel.csv", row.names = FALSE, quote = FALSE)

rows <- list(balanced = d, unbalanced = d[d$kept == 1, ])
figures <- function(table) list(estimate = unname(table[, 1]), std_error = unname(table[, 2]), p_value = unname(table[, 4]))
errors <- function(se, cluster) if (is.null(cluster)) c(classical = "iid", hc1 = "hetero")[[se]] else reformulate(cluster)

absorbed <- function(data, absorb, se = "hc1", cluster = NULL, weights = NULL, family = "linear", iv = FALSE) {
  y <- if (family == "linear") "y" else "count"
  f <- as.formula(paste(y, "~ x + g |", paste(absorb, collapse = "+"), if (iv) "| e ~ z1 + z2"))
  arguments <- list(f, rows[[data]], weights = if (length(weights)) reformulate(weights), vcov = errors(se, cluster),
                    fixef.tol = 1e-11, notes = FALSE)
  m <- if (y == "y") do.call(feols, arguments) else do.call(fepois, c(arguments, offset = ~log(w), glm.tol = 1e-12))
  order <- if (iv) c(2:4, 1) else 1:3
  options <- list(formula = paste(y, "~ x + g", if (iv) "+ e"), absorb = absorb, se = se, cluster = cluster, weights = weights,
                  family = family, exposure = if (y != "y") "w", endogenous = if (iv) "e", instruments = if (iv) "z1,z2")
  fit <- if (y != "y") list(deviance = deviance(m)) else if (iv) list() else as.list(setNames(r2(m, c("r2", "ar2", "wr2")), c("r2", "adj_r2", "within_r2")))
  list(data = data, options = Filter(length, options), coefficients = figures(coeftable(m)[order, ]), fit = c(n = nobs(m), fit))
}

two_stage <- function(se, cluster = NULL, weights = NULL) {
  m <- AER::ivreg(y ~ x + g + e | x + g + z1 + z2, data = d, weights = if (length(weights)) w)
  vcov <- function(m) if (length(cluster)) sandwich::vcovCL(m, d[cluster], type = "HC1") else
    if (se == "hc1") sandwich::vcovHC(m, "HC1") else stats::vcov(m)
  tests <- summary(m, vcov = vcov, diagnostics = TRUE)$diagnostics[, 3]
  options <- list(formula = "y ~ x + g + e", endogenous = "e", instruments = "z1,z2", se = se, cluster = cluster, weights = weights)
  list(data = "balanced", options = Filter(length, options), fit = list(r2 = summary(m)$r.squared),
       coefficients = list(estimate = unname(coef(m)), std_error = unname(sqrt(diag(vcov(m))))),
       tests = lapply(setNames(tests, c("first_stage", "wu_hausman", "sargan")), function(t) list(statistic = t)))
}

two_way <- function(formula, cluster) {
  m <- lm(as.formula(formula), d)
  list(data = "balanced", options = list(formula = formula, se = "hc1", cluster = cluster),
       coefficients = list(std_error = unname(sqrt(diag(sandwich::vcovCL(m, d[cluster], type = "HC1", fix = TRUE))))))
}

cases <- list(two_stage("classical"), two_stage("hc1"), two_stage("hc1", "id"), two_stage("classical", weights = "w"),
              two_way("y ~ x + g", c("id", "year")), two_way("y ~ x + z1 + z2 + e + w + g", c("island", "year")))
for (data in names(rows)) cases <- c(cases, list(
  absorbed(data, "id", "classical"),
  absorbed(data, c("id", "year")),
  absorbed(data, c("id", "year"), cluster = "region", weights = "w"),
  absorbed(data, c("id", "firm"), "classical"),
  absorbed(data, c("id", "firm", "year"), cluster = "id"),
  absorbed(data, c("id", "firm"), cluster = c("id", "year")),
  absorbed(data, c("id", "year"), "classical", family = "poisson"),
  absorbed(data, "id", family = "poisson"),
  absorbed(data, c("id", "firm"), cluster = "id", family = "poisson"),
  absorbed(data, c("id", "year"), "classical", iv = TRUE),
  absorbed(data, c("id", "firm"), cluster = "id", weights = "w", iv = TRUE)
))
jsonlite::write_json(cases, "tests/reference/panels.json", digits = 11, auto_unbox = TRUE)
