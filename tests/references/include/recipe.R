# Run `Rscript recipe.R` in this folder. Needs lme4 and psych.
library(lme4)
scores <- read.csv("simulated_scores.csv")
languages <- c("bn", "en", "hi")
omnibus <- means <- pairwise <- NULL
for (model in sort(unique(scores$model))) {
  rows <- scores[scores$model == model, ]
  fit <- lmer(score ~ language + (1 | prompt_id), rows)
  cells <- summary(lmer(score ~ 0 + language + (1 | prompt_id), rows))$coefficients
  means <- rbind(means, data.frame(model, language = languages, mean = cells[, 1], se = cells[, 2]))

  wide <- tapply(rows$score, rows[c("prompt_id", "language")], mean)
  complete <- na.omit(wide)
  friedman <- friedman.test(complete)
  within <- anova(lm(score ~ prompt_id + language, rows))
  omnibus <- rbind(omnibus, data.frame(model, mixed_f = anova(fit)$`F value`, mixed_df = within["Residuals", "Df"],
    prompt_sd = sqrt(VarCorr(fit)$prompt_id[1]), residual_sd = sigma(fit),
    friedman_chi2 = unname(friedman$statistic), friedman_p = friedman$p.value,
    kendall_w = unname(friedman$statistic) / (nrow(complete) * 2)))

  tests <- do.call(rbind, combn(languages, 2, simplify = FALSE, function(pair) {
    gaps <- round(na.omit(wide[, pair[1]] - wide[, pair[2]]), 10)
    gaps <- gaps[gaps != 0]
    test <- wilcox.test(gaps, exact = length(gaps) <= 50 && !anyDuplicated(abs(gaps)))
    data.frame(model, language_a = pair[1], language_b = pair[2], statistic = unname(test$statistic), p_value = test$p.value)
  }))
  tests$p_holm <- p.adjust(tests$p_value, "holm")
  pairwise <- rbind(pairwise, tests)
}
omnibus$mixed_p <- pf(omnibus$mixed_f, 2, omnibus$mixed_df, lower.tail = FALSE)
omnibus$mixed_p_bh <- p.adjust(omnibus$mixed_p, "BH")
omnibus$friedman_p_bh <- p.adjust(omnibus$friedman_p, "BH")
write.csv(omnibus, "omnibus.csv", row.names = FALSE)
write.csv(means, "means.csv", row.names = FALSE)
write.csv(pairwise, "pairwise.csv", row.names = FALSE)

# Nobody rates 3 here, yet 2 and 4 must stay two steps apart.
ratings <- read.csv("simulated_ratings.csv")
kappa <- psych::cohen.kappa(table(factor(ratings$rater_1, 1:5), factor(ratings$rater_2, 1:5)), w.exp = 1)
write.csv(data.frame(kappa = kappa$weighted.kappa, se = sqrt(kappa$var.weighted)), "kappa.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("lme4", packageVersion("lme4")), paste("psych", packageVersion("psych"))), "versions.txt")
