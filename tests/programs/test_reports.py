import math
import unittest

from browser import CHROMIUM, Page
from harness import ProgramTest, read_table

HOSTILE = "</script><b>x"
VALID_SVG = """[...document.querySelectorAll('svg')].filter(svg => {
    const text = new XMLSerializer().serializeToString(svg);
    const parsed = new DOMParser().parseFromString(text, 'image/svg+xml');
    return !/\\b(nan|inf)\\b/.test(text) && !parsed.querySelector('parsererror');
}).length"""
OVERLAPS = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const texts = [...svg.querySelectorAll('text')];
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return texts.filter(title => /rotate\\(-90/.test(title.getAttribute('transform')) && texts.some(
        other => other !== title && meet(title.getBoundingClientRect(), other.getBoundingClientRect())));
}).map(title => title.textContent)"""
needs_chromium = unittest.skipUnless(CHROMIUM, "Chromium is not installed")


class Reports(ProgramTest):
    def open(self, out, figures):
        page = Page(self.dir / out / "report.html", self.dir / f"profile-{out}")
        self.addCleanup(page.close)
        self.assertEqual(page.evaluate(VALID_SVG), figures)
        self.assertEqual(page.evaluate(OVERLAPS), [])
        self.assertEqual(page.evaluate("document.querySelectorAll('b').length"), 0)
        self.assertIn("seed 1", page.evaluate("document.body.innerText"))
        self.assertEqual(page.faults(), [])
        return page

    def explain_cohorts(self):
        data = self.simulate_cohorts()
        planted = read_table(self.dir / "sim/truth.tsv")[0]["pathway"]
        gmt = self.dir / "sim/pathways.gmt"
        gmt.write_text(gmt.read_text().replace(f"{planted}\t", f"{HOSTILE}\t"))
        self.call("miracle", "explain", *data, "--out", "out")
        return data

    def test_findings_and_attributions(self):
        data = self.explain_cohorts()
        pathways = read_table(self.dir / "out/pathways.tsv")
        self.assertEqual(list(pathways[0])[:7], ["task", "pathway", "rank", "effect", "p", "q", "direction"])
        best = next(row for row in pathways if row["task"] == "shared")
        self.assertEqual(best["pathway"], HOSTILE)
        self.assertLess(float(best["q"]), 0.05)

        self.call("miracle", "train", *data, "--out", "model")
        apply = ["--model", "model/model.miracle", "--betas", data[2], "--task", "disease1"]
        self.call("miracle", "attribute", *apply, "--sample", "disease1_2", "--out", "why.tsv")
        self.call("miracle", "predict", *apply, "--out", "p.tsv")
        rows = read_table(self.dir / "why.tsv")
        logit = sum(float(r["attribution"]) for r in rows if r["level"] == "gene" or r["name"] == "baseline")
        self.assertAlmostEqual(1 / (1 + math.exp(-logit)), float(read_table(self.dir / "p.tsv")[1]["disease1"]), 5)

    @needs_chromium
    def test_miracle_page(self):
        self.explain_cohorts()
        page = self.open("out", figures=20)
        rows = "[...document.querySelectorAll('#findings tbody tr')].map(row => row.cells[0].textContent)"
        page.evaluate("document.getElementById('search').value = '<b>'; document.getElementById('search').oninput()")
        self.assertEqual(page.evaluate(rows), [HOSTILE])
        page.evaluate("for (const k of [0, 1]) document.querySelectorAll('#findings button')[k].click()")
        self.assertEqual([name[:2] for name in page.evaluate(rows)[:3]], ["</", "GE", "cg"])
        page.evaluate("document.querySelector('#findings button').click()")
        self.assertEqual(page.evaluate(rows), [HOSTILE])
        self.assertEqual(page.faults(), [])
        self.open("sim", figures=0)

    @needs_chromium
    def test_funcge_pages(self):
        self.call("funcge", "simulate", "--out", "sim", "--family", "cox", "--samples", 200)
        pheno = self.dir / "sim/pheno.tsv"
        pheno.write_text(pheno.read_text().replace("z1", HOSTILE))
        data = ["--curves", "sim/curves.tsv", "--pheno", pheno, "--env", HOSTILE, "--form", "linear"]
        model = [*data, "--outcome", "time", "--event", "event", "--family", "cox"]
        self.call("funcge", "explain", *model, "--out", "out")
        self.assertEqual([row["term"] for row in read_table(self.dir / "out/tests.tsv")], ["main", HOSTILE])
        self.assertEqual(list(read_table(self.dir / "out/effects.tsv")[0])[2:5], ["estimate", "lower", "upper"])
        self.assertIn(f"interaction with {HOSTILE}", self.open("out", figures=6).evaluate("document.body.innerText"))
        self.call("funcge", "cv", *data, "--outcome", "event", "--family", "binary", "--out", "out")
        self.assertEqual([path.name for path in self.dir.glob("out/tests*")], ["tests.earlier.tsv"])
        (self.dir / "out").rename(self.dir / "cv")
        self.open("cv", figures=2)
