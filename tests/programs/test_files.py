"""Nothing is lost: interrupted runs, released files, and users' real downloads."""

import random
import signal
import subprocess
import time

from harness import BIN, DATA, ROOT, ProgramTest, needs_data, read_table

RELEASED = ROOT / "tests" / "released"


class Files(ProgramTest):
    def test_resume_ends_with_the_same_model(self):
        train = ["train", *self.simulate_cohorts(), "--epochs", "100,100,100", "--ensemble", 3, "--no-early-stop"]
        self.call("miracle", *train, "--out", "whole")
        for stop in (signal.SIGKILL, signal.SIGINT):
            out = self.dir / stop.name
            words = [BIN / "miracle", *train, "--out", out, "--checkpoint-every", 0, "--threads", 1, "--quiet"]
            # A shell's background job inherits an ignored SIGINT.
            with subprocess.Popen(
                [*map(str, words)], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
            ) as process:
                while not list(out.glob("checkpoints/[!.]*")) and process.poll() is None:
                    time.sleep(0.001)
                process.send_signal(stop)
            self.assertFalse((out / "model.miracle").exists())
            self.assertIn("resumed", self.call("miracle", *train, "--out", out, "--resume").stderr)
            self.assertEqual((out / "model.miracle").read_bytes(), (self.dir / "whole/model.miracle").read_bytes())
            self.assertFalse((out / "checkpoints").exists())

    def test_released_files_still_open(self):
        miracle = ["--model", RELEASED / "model.miracle", "--betas", RELEASED / "betas.pack"]
        funcge = ["--model", RELEASED / "model.funcge", "--curves", RELEASED / "curves.tsv"]
        runs = {
            "miracle2": ["--model", RELEASED / "model2.miracle", *miracle[2:], "--samples", RELEASED / "samples.tsv"],
            "miracle3": ["--model", RELEASED / "model3.miracle", *miracle[2:], "--samples", RELEASED / "samples.tsv"],
            "miracle": [*miracle, "--samples", RELEASED / "samples.tsv"],
            "funcge": [*funcge, "--pheno", RELEASED / "pheno.tsv", "--times", 0.5],
        }
        for program, arguments in runs.items():
            self.call(program.rstrip("23"), "predict", *arguments, "--out", "p.tsv")
            for found, then in zip(
                read_table(self.dir / "p.tsv"), read_table(RELEASED / f"{program}.tsv"), strict=True
            ):
                self.assertEqual(found.pop("sample"), then.pop("sample"))
                for key, value in then.items():
                    self.assertAlmostEqual(float(found[key]), float(value), delta=1e-4)

    def test_a_released_model_keeps_its_scores_when_it_is_extended(self):
        new = ["--betas", RELEASED / "betas.pack", "--samples", RELEASED / "samples.tsv"]
        for name in ("model", "model2"):
            old = ["--model", RELEASED / f"{name}.miracle"]
            self.call("miracle", "extend", *old, "--cohort", "more", *new[1::2], "--out", name)
            before = self.call("miracle", "predict", *old, *new).stdout.splitlines()
            after = self.call("miracle", "predict", "--model", f"{name}/model.miracle", *new).stdout.splitlines()
            self.assertEqual([line.rsplit("\t", 1)[0] for line in after], before)

    def test_damaged_files_and_full_disks_are_refused(self):
        pack = bytearray((RELEASED / "betas.pack").read_bytes())
        pack[len(pack) // 2] ^= 1
        (self.dir / "betas.pack").write_bytes(pack)
        predict = ["miracle", "predict", "--model", RELEASED / "model.miracle", "--samples", RELEASED / "samples.tsv"]
        self.refused("checksum", *predict, "--betas", "betas.pack")
        self.refused("No space left", *predict, "--betas", RELEASED / "betas.pack", "--out", "/dev/full")
        self.refused("not a FuncGE model", "funcge", "predict", "--model", RELEASED / "model.miracle", "--curves", "x")
        (self.dir / "late.tsv").write_text("id\t0\t0.5\t1.5\nS1\t1\t1\t1\n")
        late = ["--curves", "late.tsv", "--pheno", RELEASED / "pheno.tsv"]
        self.refused("outside the model's range", "funcge", "predict", "--model", RELEASED / "model.funcge", *late)

    @needs_data
    def test_methylation_specimens(self):
        outcomes = {
            "geo_series_matrix_GSE158089.txt": "packed 14 samples",
            "geo_series_matrix_GSE41169.edited_upstream.txt": "packed 5 samples",
            "geo_series_matrix_GSE72777_empty_table.txt.gz": "supplementary files",
            "geo_suppl_GSE133355_messy_header.from_xlsx.tsv": "header conflicts",
            "geo_suppl_GSE50660_processed_tabs_named_csv.csv": "packed 464 samples",
            "geo_suppl_GSE53045_signals_detection_pval.txt": "intensities",
            "r_write_csv_GSE50660.csv": "packed 464 samples",
            "r_write_table_default.txt": "packed 12 samples",
            "r_write_table_tab.tsv": "packed 12 samples",
            "tcga_gdc_hm27_level3_hg38.txt": "packed 1 samples",
        }
        for name, outcome in outcomes.items():
            pack = ["miracle", "pack", "--betas", DATA / "formats/methylation" / name, "--out", "x.pack"]
            self.assertIn(outcome, self.call(*pack, status=0 if outcome.startswith("packed") else 1).stderr)

    @needs_data
    def test_bed_and_vcf_give_the_same_fit(self):
        lct = DATA / "formats/genotypes/plink_vcf_lct"
        draw = random.Random(1)
        ids = [line.split()[1] for line in (lct / "LCT.fam").read_text().splitlines()]
        (self.dir / "y.tsv").write_text(
            "id\ty\n" + "".join(f"{i}\t{draw.random() + k / 300}\n" for k, i in enumerate(ids))
        )
        model = ["--region", 2, "--pheno", "y.tsv", "--outcome", "y", "--family", "gaussian", "--lambda", 0]
        for name in ("LCT.bed", "LCT.vcf.gz"):
            self.call("funcge", "fit", "--genotypes", lct / name, *model, "--out", name)
        self.assertEqual(*(read_table(self.dir / name / "effects.tsv") for name in ("LCT.bed", "LCT.vcf.gz")))
        predict = ["funcge", "predict", "--model", "LCT.bed/model.funcge", "--genotypes"]
        self.assertEqual(*(self.call(*predict, lct / name).stdout for name in ("LCT.bed", "LCT.vcf.gz")))
