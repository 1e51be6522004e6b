# limma's moderated t on the logits, with a variance for each label and a correlation within units.
# Rscript limma_sites.R BETAS SHEET OUT [UNIT COLUMN]
suppressMessages(library(limma))
words <- commandArgs(trailingOnly = TRUE)
sheet <- read.delim(words[2], colClasses = c(sample = "character"))
betas <- as.matrix(read.delim(words[1], check.names = FALSE, row.names = 1))[, sheet$sample]
logits <- qlogis(pmin(pmax(betas, 0.005), 0.995))
design <- cbind(1, sheet$label)
weights <- arrayWeights(logits, design, var.group = sheet$label)
if (length(words) > 3) {
  units <- sheet[[words[4]]]
  some <- round(seq(1, nrow(logits), length.out = 300))
  within <- duplicateCorrelation(logits[some, ], design, block = units, weights = weights)$consensus
  fit <- lmFit(logits, design, weights = weights, block = units, correlation = within)
} else {
  fit <- lmFit(logits, design, weights = weights)
}
p <- eBayes(fit)$p.value[, 2]
write.table(data.frame(site = names(p), p, q = p.adjust(p, "BH")), words[3], sep = "\t", quote = FALSE, row.names = FALSE)
