# Simulates a 2PL table and gives mirt's infit and outfit for its items and persons, with the probabilities behind them.
# Run `Rscript recipe.R` in this folder.
library(mirt)
set.seed(1)
takers <- 60
prompts <- 8
safe <- simdata(runif(prompts, 0.8, 1.8), rnorm(prompts, 0.5, 0.6), takers, itemtype = "2PL")
model <- mirt(safe, 1, verbose = FALSE)
ability <- fscores(model)
p_safe <- probtrace(model, ability)[, c(FALSE, TRUE)]
write.csv(data.frame(model = c(row(safe)), prompt = c(col(safe)), safe = c(safe), p_safe = signif(c(p_safe), 8)),
          "simulated_responses.csv", row.names = FALSE)
columns <- c("infit", "outfit")
write.csv(itemfit(model, "infit", Theta = ability)[, columns], "prompt.csv", row.names = FALSE)
write.csv(personfit(model, Theta = ability)[, columns], "model.csv", row.names = FALSE)
writeLines(c(R.version.string, paste("mirt", packageVersion("mirt"))), "versions.txt")
