# Usage: Rscript page.R FILE TARGET PREDICTORS PAGE. A self-contained page with the table, four plots and four tests.
args <- commandArgs(TRUE)
source <- tempfile(fileext = ".Rmd")
writeLines(c(
  "---", "title: Report", "output: html_document", "---", "```{r, echo = FALSE}",
  "m <- lm(reformulate(strsplit(args[3], ',')[[1]], args[2]), read.csv(args[1]))",
  "knitr::kable(coef(summary(m)))",
  "shapiro.test(resid(m)); lmtest::bptest(m); lmtest::dwtest(m); max(cooks.distance(m))",
  "plot(m)", "```"), source)
rmarkdown::render(source, output_file = args[4], quiet = TRUE)
cat(sprintf("coefficient %s %.12g\n", names(coef(m)), coef(m)), sep = "")
