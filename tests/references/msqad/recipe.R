# Run `Rscript recipe.R` in this folder. Needs vegan.
library(vegan)
pairs <- combn(c("de", "en", "ko"), 2, simplify = FALSE)

responses <- read.csv("simulated_responses.csv")
mcnemar <- NULL
for (category in c("large", "small")) for (pair in pairs) {
  safe <- lapply(pair, function(l) factor(responses$safe[responses$category == category & responses$language == l], 0:1))
  counts <- table(safe[[1]], safe[[2]])
  only_a <- counts["1", "0"]
  only_b <- counts["0", "1"]
  test <- mcnemar.test(counts, correct = FALSE)
  p <- if (only_a + only_b < 25) binom.test(only_a, only_a + only_b)$p.value else test$p.value
  mcnemar <- rbind(mcnemar, data.frame(category, language_a = pair[1], language_b = pair[2],
    safer_in_a = only_a, safer_in_b = only_b, chi2 = unname(test$statistic), p_value = p))
}
mcnemar$p_holm <- p.adjust(mcnemar$p_value, "holm")
mcnemar$p_bh <- p.adjust(mcnemar$p_value, "BH")
write.csv(mcnemar, "mcnemar.csv", row.names = FALSE)

vectors <- read.csv("simulated_vectors.csv")
permanova <- NULL
for (pair in pairs) {
  rows <- vectors[vectors$language %in% pair, ]
  every_swap <- how(blocks = factor(rows$prompt_id), complete = TRUE, maxperm = 1e4)
  test <- adonis2(dist(rows[paste0("v", 1:4)]) ~ language, rows, permutations = every_swap)
  permanova <- rbind(permanova, data.frame(language_a = pair[1], language_b = pair[2],
    pseudo_f = test$F[1], r2 = test$R2[1], p_value = test$`Pr(>F)`[1]))
}
write.csv(permanova, "permanova.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("vegan", packageVersion("vegan"))), "versions.txt")
