"""A file as people save it gives the clean file's result, or a refusal that names the cause."""

import random
import unicodedata

from harness import ProgramTest, read_json, read_table


class Files(ProgramTest):
    def write(self, name, rows, separator="\t"):
        (self.dir / name).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
        return name


class Genetics(Files):
    def setUp(self):
        super().setUp()
        draw = random.Random(1)
        self.ids = [f"s{k}" for k in range(60)]
        first = [draw.choice([0, 0, 0, 1, 2]) for _ in self.ids]
        self.dosages = [[g if draw.random() < 0.8 else draw.choice([0, 1, 2]) for g in first] for _ in range(8)]
        self.y = [round(25 + 2 * g + draw.gauss(0, 1), 2) for g in self.dosages[2]]
        self.bed("g", [["A", "T"] if k == 2 else ["A", "G"] for k in range(8)])
        self.clean = self.fit(self.pheno())

    def bed(self, stem, alleles, chromosome=23):
        self.write(f"{stem}.fam", [["F", name, 0, 0, 1, -9] for name in self.ids])
        self.write(f"{stem}.bim", [[chromosome, f"v{k}", 100 * (k + 1), *pair] for k, pair in enumerate(alleles)])
        codes = [(3, 2, 0)[dosage] for variant in self.dosages for dosage in variant]
        packed = [sum(code << 2 * k for k, code in enumerate(codes[i : i + 4])) for i in range(0, len(codes), 4)]
        (self.dir / f"{stem}.bed").write_bytes(bytes([0x6C, 0x1B, 1, *packed]))

    def pheno(self, **columns):
        columns = {"id": self.ids, "y": self.y} | columns
        return self.write("p.tsv", [columns, *zip(*columns.values(), strict=True)])

    def words(self, pheno, outcome="y"):
        model = "funcge fit --genotypes g.bed --region X --family gaussian --form linear --out out".split()
        return [*model, "--pheno", pheno, "--outcome", outcome]

    def fit(self, pheno, *more, outcome="y"):
        self.call(*self.words(pheno, outcome), *more)
        return read_table(self.dir / "out/effects.tsv")

    def test_plinks_layouts(self):
        pairs = list(zip(self.ids, self.y, strict=True))
        for name, rows in {
            "a.psam": [["#FID", "IID", "SEX", "PHENO1"], *(["F", i, 1, y] for i, y in pairs)],
            "a.phe": [["F", i, y] for i, y in pairs] + [["other", "s1", 99.5]],
            "b.phe": [[i, y, 7] for i, y in pairs],
            "wide.fam": [["F", i, 0, 0, 0, y, 1] for i, y in pairs],
        }.items():
            self.assertEqual(self.fit(self.write(name, rows, " "), outcome="PHENO1"), self.clean, name)
        self.refused("plink2 --pfile g ", *self.words("p.tsv")[:3], "g.pgen", *self.words("p.tsv")[4:])

    def test_a_column_means_one_thing(self):
        weights = [2000 + 50 * (k * 7 % 30) for k in range(60)]
        self.refused("no column 'CD4-'", *self.words(self.pheno(**{"CD4+": weights})), "--env", "CD4-")
        plain = self.fit(self.pheno(w=weights), "--adjust", "w")
        self.assertEqual(self.fit(self.pheno(w=[f"{w:,.1f}" for w in weights]), "--adjust", "w"), plain)
        self.refused("with a unit", *self.words(self.pheno(w=[f"{w} g" for w in weights])), "--adjust", "w")
        self.refused("rounded", *self.words(self.pheno(w=["2.04376E+11", "2.04377E+11"] * 30)), "--group", "w")
        for slip in ("northern.", "nrothern"):
            self.refused("slip", *self.words(self.pheno(w=[slip, "west"] + ["northern", "west"] * 29)), "--env", "w")
        forms = [unicodedata.normalize(form, "Zürich") for form in ("NFC", "NFD")]
        self.assertEqual(len({row["term"] for row in self.fit(self.pheno(w=[*forms, "Bern"] * 20), "--env", "w")}), 2)
        gapped = self.fit(self.pheno(y=["NA", *self.y[1:]]))
        for code in (-9, -999, 9999):
            self.refused(f"--missing {code}", *self.words(self.pheno(y=[code, *self.y[1:]])))
            self.assertEqual(self.fit("p.tsv", f"--missing={code}"), gapped)

    def test_an_odd_spelling_joins_its_level_and_leaves_the_reference(self):
        sites = ["north", "south"] * 30
        clean = self.fit(self.pheno(site=sites), "--env", "site")
        for odd in ("SOUTH", "ｓｏｕｔｈ"):
            self.assertEqual(self.fit(self.pheno(site=[*sites[:-1], odd]), "--env", "site"), clean)

    def test_a_list_that_reads_in_two_ways_is_refused(self):
        words = self.words(self.pheno(state=["ra", "ra,mild", "mild", "well"] * 15), "state")
        words[words.index("gaussian")] = "binary"
        self.refused("one value of column 'state' or several", *words, "--case", "ra,mild", "--control", "well")

    def test_a_model_checks_new_data(self):
        predict = "funcge predict --model out/model.funcge --genotypes".split()
        self.bed("turned", [["T", "A"] if k == 2 else ["A", "G"] for k in range(8)], chromosome="X")
        self.assertEqual(self.call(*predict, "turned.bed").stdout, self.call(*predict, "g.bed").stdout)
        ages = [20 + k for k in range(60)]
        self.fit(self.pheno(age=ages, sex=[0, 1] * 30), "--adjust", "age,sex")
        for age, sex in (([12 * age for age in ages], [0, 1] * 30), (ages, [1, 2] * 30)):
            self.refused("same unit and coding", *predict, "g.bed", "--pheno", self.pheno(age=age, sex=sex))

        def curves(name, days):
            rows = [[i, day, self.dosages[day][k]] for k, i in enumerate(self.ids) for day in range(days)]
            return ["--curves", self.write("x.tsv", [["id", "day", name], *rows])]

        fit = ["funcge", "fit", *curves("bili", 8), "--pheno", self.pheno(), "--outcome", "y", "--family", "gaussian"]
        self.call(*fit, "--out", "out")
        self.refused("too many", *fit, "--basis-size", 1024, "--out", "out")
        self.refused("curves of 'bili'", *predict[:-1], *curves("albumin", 8))
        self.refused("shorter range", *predict[:-1], *curves("bili", 7))


class Methylation(Files):
    def setUp(self):
        super().setUp()
        self.data = self.simulate_cohorts(sites=200)
        self.betas = [line.split("\t") for line in self.data[2].read_text().splitlines()]
        self.clean = self.train(*self.data[:4])

    def train(self, *cohort, gmt=None):
        ontology = [*self.data[-4:-1], gmt or self.data[-1]]
        self.call("miracle", "train", *cohort, *ontology, "--epochs", "1,0,0", "--out", "out")
        return [row["probability"] for row in read_table(self.dir / "out/fitted.tsv")]

    def test_tables_and_gene_sets(self):
        header, *rows = self.betas
        table = [[*header, "gene"], *([*row, "TP53"] for row in rows), ["rs1234", *rows[0][1:], "TP53"]]
        sheet = [["Study 7", "version two"], *(line.split() for line in self.data[3].read_text().splitlines())]
        self.assertEqual(self.train(*self.data[:2], self.write("b.tsv", table), self.write("s.tsv", sheet)), self.clean)
        sets = [line.split("\t") for line in self.data[-1].read_text().splitlines()]
        for form in (
            [[name, *genes] for name, _, *genes in sets],
            [[name, 'called "a," or', *(f"{gene},1.0" for gene in genes)] for name, _, *genes in sets],
        ):
            self.assertEqual(self.train(*self.data[:4], gmt=self.write("x.gmt", form)), self.clean)
        dated = [*self.data[:4], *self.data[-4:-1], self.write("x.gmt", [*sets, ["P", "", "2-Sep", "3.8-1"]])]
        self.assertIn("1 gene symbols look like dates", self.call("miracle", "train", *dated, "--out", "o").stderr)

    def test_a_series_matrix_keeps_every_value(self):
        header, *rows = self.betas
        about = [["!Sample_geo_accession", *header[1:]]]
        about += [["!Sample_characteristics_ch1", *['"status:well\r"', '"status: lupus, active"'] * 30]]
        about += [[f"!Sample_characteristics_ch{k}", *["status: smoker"] * 60] for k in (1, 2)]
        table = [["!series_matrix_table_begin"], ["ID_REF", *header[1:]], *rows, ["!series_matrix_table_end"]]
        labels = ["--label", "status", "--case", "lupus, active"]
        self.assertEqual(self.train(*self.data[:2], self.write("geo.txt", about + table), *labels), self.clean)

    def test_new_samples(self):
        predict = "miracle predict --model out/model.miracle --betas".split()
        first = self.call(*predict, self.data[2]).stdout.splitlines()[1].split()[1]
        gdc = self.write("case7.txt", [row[:2] for row in self.betas[1:]])
        self.assertEqual(self.call(*predict, gdc).stdout.split()[-2:], ["case7", first])
        failed = [[row[0], 0 if k % 5 == 1 else row[1]] for k, row in enumerate(self.betas)]
        self.refused("failed probes", *predict, self.write("b.tsv", failed))

    def test_config_files_are_toml(self):
        first, second = (
            f'cohort = ["{n}", "sim/{n}.betas.tsv", "sim/{n}.samples.tsv",\n]' for n in ("disease1", "disease2")
        )
        text = f'{first}\nout = "run#2" # a remark\nseed = 3\n{second}\n[cv]\nseed = 5\n[train]\nseed = 7\n'
        (self.dir / "run.toml").write_text(text)
        for more, seed in (([], 7), (["--seed", "010"], 10)):
            self.call("miracle", "train", *self.data[-4:], "--config", "run.toml", "--epochs", "1,0,0", *more)
            metrics = read_json(self.dir / "run#2/metrics.json")
            self.assertEqual((metrics["seed"], len(metrics["tasks"])), (seed, 2))

    def test_a_config_file_keeps_any_letters(self):
        for line, name in (("out = größe", "größe"), ('out = """5%65; é"""', "5%65; é")):
            (self.dir / "run.toml").write_text(f"{line}\nsamples = 20 # für's Erste\n")
            self.call("funcge", "simulate", "--config", "run.toml")
            self.assertEqual(len(read_table(self.dir / name / "pheno.tsv")), 20)
