"""What a command writes never costs the user a file."""

import http.server
import json
import shutil
import subprocess
import threading

from harness import BIN, ROOT, ProgramTest, read_json

RELEASED = ROOT / "tests" / "released"
PREDICT = ["predict", "--model", RELEASED / "model.miracle", "--betas", RELEASED / "betas.pack"]
PREDICT += ["--samples", RELEASED / "samples.tsv"]


class Outputs(ProgramTest):
    def survives(self, name, *command):
        before = (self.dir / name).read_bytes()
        self.refused("would overwrite the input", *command, status=2)
        self.assertEqual((self.dir / name).read_bytes(), before)

    def test_miracle_replaces_no_input(self):
        *cohorts, _, annotation, _, pathways = self.simulate_cohorts()
        shutil.copy(annotation, self.dir / "genes.tsv")
        ontology = ["--annotation", "genes.tsv", "--pathways", pathways]
        self.survives("genes.tsv", "miracle", "explain", *cohorts, *ontology, "--out", ".")
        (self.dir / "metrics.json").write_text("seed = 2\n")
        self.survives("metrics.json", "miracle", "cv", *cohorts, *ontology, "--config", "metrics.json", "--out", ".")
        self.call("miracle", "train", *cohorts[:4], *ontology, "--out", "m")
        self.survives("m/model.miracle", "miracle", "extend", *cohorts[4:], "--model", "m/model.miracle", "--out", "m")
        (self.dir / "x.probes.txt").write_text("cg1\n")
        self.survives("x.probes.txt", "miracle", "pack", "--betas", "x.npy", "--out", "x.probes.txt")

    def test_funcge_replaces_no_input(self):
        self.call("funcge", "simulate", "--out", ".", "--family", "cox", "--samples", 50)
        (self.dir / "pheno.tsv").rename(self.dir / "baseline.tsv")
        model = ["--outcome", "time", "--event", "event", "--family", "cox", "--out", "."]
        self.survives("baseline.tsv", "funcge", "fit", "--curves", "curves.tsv", "--pheno", "baseline.tsv", *model)
        (self.dir / "g.fam").write_text("a a 0 0 0 1\n")
        (self.dir / "link").symlink_to("g.fam")
        for genotypes, out in (("g.bed", "g.fam"), ("g", "link")):
            self.survives("g.fam", "funcge", "predict", "--model", "m", "--genotypes", genotypes, "--out", out)

    def test_standard_output_appends(self):
        log = self.dir / "log"
        log.write_text("earlier\n")
        for name in ("/dev/stdout", "/dev/fd/1", "-"):
            with log.open("a") as file:
                subprocess.run([BIN / "miracle", *PREDICT, "--out", name, "--quiet"], stdout=file, check=True)
        self.assertEqual(log.read_text(), "earlier\n" + 3 * self.call("miracle", *PREDICT).stdout)

    def test_a_replaced_file_keeps_its_mode_and_no_partial_file_stays(self):
        table = self.dir / "p.tsv"
        table.touch(mode=0o600)
        (self.dir / ".p.tsv.4242.partial").touch()
        self.call("miracle", *PREDICT, "--out", table)
        self.assertEqual(table.stat().st_mode & 0o777, 0o600)
        self.assertEqual(list(self.dir.iterdir()), [table])

    def test_an_earlier_runs_files_are_named_and_kept(self):
        data = [*self.simulate_cohorts(), "--epochs", 1, "--out", "out"]
        for _ in range(2):
            self.call("miracle", "train", *data)
            (self.dir / "out/.model.miracle.4242.partial").touch()
            self.call("miracle", "cv", *data, "--repeats", 1)
        self.assertIn("model.miracle in out is from an earlier run", (self.dir / "out/report.html").read_text())
        self.assertIn("fitted.earlier2.tsv", " ".join(read_json(self.dir / "out/metrics.json")["notes"]))
        self.assertEqual(len(list(self.dir.glob("out/fitted.earlier*.tsv"))), 2)
        self.assertEqual(list(self.dir.glob("out/.*")), [])

    def test_a_vcf_that_is_a_ticket_fetches_nothing(self):
        requests = []

        class Recorder(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_error(404)

        with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            ticket = {"htsget": {"format": "VCF", "urls": [{"url": f"http://127.0.0.1:{server.server_port}/x"}]}}
            (self.dir / "x.vcf").write_text(json.dumps(ticket))
            (self.dir / "y.tsv").write_text("id\ty\nS1\t1\n")
            fit = ["--genotypes", "x.vcf", "--region", 1, "--pheno", "y.tsv", "--outcome", "y", "--family", "gaussian"]
            complaint = self.call("funcge", "fit", *fit, "--out", "out", status=1).stderr
            server.shutdown()
        self.assertRegex(complaint, "not a VCF or BCF|no htslib")
        self.assertEqual(requests, [])
