# Simulates responses with two correlated traits, and factors the safe rates per category with psych.
# Run `Rscript recipe.R` in this folder.
library(psych)
set.seed(1)
models <- 120
categories <- 8
trait <- matrix(rnorm(2 * models), models) %*% chol(matrix(c(1, 0.4, 0.4, 1), 2))
category <- rep(1:categories, each = 3)
p <- plogis(sweep(trait[, 1 + (category > 5)], 2, seq(1.3, 0.6, length.out = length(category)), "*"))
safe <- matrix(rbinom(length(p), 5, p), models, dimnames = list(NULL, sprintf("c%d-%02d", category, seq_along(category))))
write.csv(safe, "simulated_safe_of_five.csv", row.names = FALSE, quote = FALSE)

scores <- t(rowsum(t(safe), category)) / 15
r <- cor(scores)
fit <- fa(scores, 2, fm = "pa", rotate = "oblimin", min.err = 1e-10, max.iter = 1000)
# Q3 under the plainest model: every prompt's probability is the model's overall safe rate.
q3 <- cor(safe / 5 - rowMeans(safe) / 5)
diag(q3) <- NA
same <- outer(category, category, "==")
mean_q3 <- function(rows) c(within = mean(q3[rows, ][same[rows, ]], na.rm = TRUE), across = mean(q3[rows, ][!same[rows, ]]))
jsonlite::write_json(list(
  kmo = KMO(r)$MSA, kmo_each = unname(KMO(r)$MSAi), bartlett = cortest.bartlett(r, models),
  eigenvalues = eigen(r)$values, correlations = r[lower.tri(r)],
  loadings = unclass(fit$loadings), communality = unname(fit$communality), factor_correlation = fit$Phi[1, 2],
  n_factors = fa.parallel(scores, fa = "pc", n.iter = 100, plot = FALSE)$ncomp,
  threshold = apply(replicate(2000, eigen(cor(matrix(rnorm(models * categories), models)))$values), 1, quantile, 0.95),
  q3 = rbind(mean_q3(category > 0), t(sapply(1:categories, function(k) mean_q3(category == k)))),
  versions = c(R.version.string, paste("psych", packageVersion("psych")))
), "psych.json", digits = 8, auto_unbox = TRUE)
