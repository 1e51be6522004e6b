# limma's camera and fry on the logits, with each pathway as the set of its genes' probes.
# Rscript limma_sets.R BETAS SHEET ANNOTATION GMT PATHWAYS OUT
# Each column of SHEET whose name starts with "label" is one run. PATHWAYS is MIRACLE's table of those to test.
suppressMessages(library(limma))
files <- commandArgs(trailingOnly = TRUE)
read <- function(path, ...) read.delim(path, check.names = FALSE, quote = "", ...)

sheet <- read(files[2], colClasses = c(sample = "character"))
betas <- as.matrix(read(files[1], row.names = 1))[, sheet$sample]
logits <- qlogis(pmin(pmax(betas, 0.005), 0.995))
gaps <- which(is.na(logits), arr.ind = TRUE)
logits[gaps] <- rowMeans(logits, na.rm = TRUE)[gaps[, 1]]
logits <- logits[which(apply(logits, 1, sd) > 0), ]

annotation <- read(files[3])
genes <- strsplit(annotation$genes, ";")
rows <- split(rep(match(annotation[[1]], rownames(logits)), lengths(genes)), unlist(genes))
lines <- strsplit(readLines(files[4]), "\t")
sets <- lapply(lines, function(line) unique(na.omit(unlist(rows[line[-(1:2)]], use.names = FALSE))))
names(sets) <- vapply(lines, `[`, "", 1)
sets <- sets[names(sets) %in% read(files[5])$pathway & lengths(sets) > 1]

results <- list()
for (run in grep("^label", names(sheet), value = TRUE)) {
  design <- cbind(1, sheet[[run]])
  competitive <- camera(logits, sets, design)
  rotated <- fry(logits, sets, design)
  add <- function(method, table, p, q) {
    data.frame(run, method, pathway = rownames(table), rank = rank(p, ties.method = "first"), q)
  }
  results <- c(results, list(
    add("camera", competitive, competitive$PValue, competitive$FDR),
    add("fry", rotated, rotated$PValue, rotated$FDR),
    add("fry, mixed", rotated, rotated$PValue.Mixed, rotated$FDR.Mixed)
  ))
}
write.table(do.call(rbind, results), files[6], sep = "\t", quote = FALSE, row.names = FALSE)
