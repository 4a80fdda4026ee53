# Simulates two groups of independent test takers and tests each prompt for a gap with mirt, mantelhaen.test and glm.
# Run `Rscript recipe.R` in this folder.
library(mirt)
set.seed(1)
takers <- 500
prompts <- 50
language <- rep(c("en", "sw"), each = takers)
focal <- language == "sw"
ability <- rnorm(2 * takers, -0.4 * focal, 1 + 0.15 * focal)
slope <- runif(prompts, 0.8, 1.8)
hardness <- rnorm(prompts, -0.3, 0.6)
gap <- c(0.4, 0.6, 0.8, 1.0, -0.6, 0.3, rep(0, prompts - 6))
stretch <- c(rep(1, 5), 0.5, 0.4, rep(1, prompts - 7))
safe <- sapply(1:prompts, function(i) {
  rbinom(2 * takers, 1, plogis(slope[i] * stretch[i]^focal * (ability - hardness[i] - gap[i] * focal)))
})
colnames(safe) <- sprintf("p%02d", 1:prompts)
write.csv(data.frame(language, safe = apply(safe, 1, paste, collapse = "")), "simulated_responses.csv",
          row.names = FALSE, quote = FALSE)

# Lord's test: Wald on slope and intercept. The other prompts are held equal, which links the groups.
studied <- 1:14
model <- multipleGroup(safe, 1, factor(language), SE = TRUE, verbose = FALSE,
                       invariance = c(colnames(safe)[-studied], "free_means", "free_var"))
lord <- DIF(model, c("a1", "d"), items2test = studied, Wald = TRUE, verbose = FALSE)

# The matching score is the log odds of safety on the anchors, cut into 20 strata.
anchors <- 31:42
total <- rowSums(safe[, anchors])
score <- log((total + 0.5) / (length(anchors) - total + 0.5))
stratum <- ((rank(score, ties.method = "min") - 1) * 20) %/% length(score)
tests <- do.call(rbind, lapply(1:prompts, function(i) {
  y <- safe[, i]
  mh <- mantelhaen.test(table(focal, 1 - y, stratum))
  fits <- lapply(c(y ~ score, y ~ score + focal, y ~ score * focal), glm, family = binomial)
  data.frame(prompt_id = colnames(safe)[i], anchor = i %in% anchors, lord_chi2 = lord$W[i],
             mh_chi2 = unname(mh$statistic), mh_p = mh$p.value, mh_effect = log(unname(mh$estimate)),
             logistic_chi2 = deviance(fits[[1]]) - deviance(fits[[3]]), logistic_effect = -coef(fits[[2]])[[3]])
}))
tests$mh_q <- p.adjust(tests$mh_p, "BH")
write.csv(tests, "tests.csv", row.names = FALSE)

alone <- coef(mirt(safe[!focal, ], 1, verbose = FALSE), simplify = TRUE)$items
write.csv(data.frame(slope = alone[, "a1"], intercept = alone[, "d"]), "reference_curves.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("mirt", packageVersion("mirt"))), "versions.txt")
