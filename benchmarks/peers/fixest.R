# Usage: Rscript fixest.R feols|fepois FILE [ABSORBED]. A bare fit with its table. Prints each coefficient.
args <- commandArgs(TRUE)
cores <- parallel::detectCores()
d <- data.table::fread(args[2], stringsAsFactors = TRUE, nThread = cores)
absorbed <- if (length(args) > 2) strsplit(args[3], ",")[[1]]
right <- paste(setdiff(names(d), c("y", absorbed)), collapse = "+")
f <- as.formula(paste("y ~", right, if (length(absorbed)) paste("|", paste(absorbed, collapse = "+"))))
m <- getExportedValue("fixest", args[1])(f, d, nthreads = cores, vcov = if (length(absorbed)) "cluster" else "iid")
b <- fixest::coeftable(m)[, 1]
cat(sprintf("coefficient %s %.12g\n", names(b), b), sep = "")
