"""The pages' HTML. It lives in a module so that editing it redraws reports, like any plotting code."""

from typing import Any

import jinja2

from pipeline.report import conclusion
from pipeline.report.figures import style
from pipeline.stats import paired

BASE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{% block title %}{% endblock %}</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 78rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word; background: #fff }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #ddd; text-align: left }
td.n { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)) }
figure { margin: .6rem } img { max-width: 100% }
figcaption, .aside { color: #555; font-size: 13px }
tr.rival { color: #666 } h2 { margin-top: 2.5rem } li { margin: .3rem 0 }
.conclusion { border-left: 4px solid #0072b2; background: #f2f7fb; padding: .2rem 1rem }
.warning { color: #9a4400 }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto }
</style>
</head>
<body>{% block body %}{% endblock %}</body>
</html>
"""

PARTS = """{% macro interval(low, high, runs=none) %}
<td class="n">{% if low == low %}{{ low | amount }} to {{ high | amount }}
{% elif runs is not none %}runs: {{ runs | amounts }}{% else %}none{% endif %}
{% endmacro %}
{% macro setting(parameters) %}
{% for name, value in parameters.items() %}{{ name }}&nbsp;{{ value }}{{ ", " if not loop.last }}
{% endfor %}{% endmacro %}
{% macro conclusions(sentences, warnings, page="") %}
<div class="conclusion">
{% for objective, sentence in sentences.items() %}<p><b>{{ objective }}:</b> {{ sentence }}</p>
{% endfor %}
{% if warnings %}<p><a class="warning" href="{{ page }}#warnings">{{ warnings | length }}
warning{{ "s" if warnings[1:] else "" }}</a></p>{% endif %}
</div>
{% endmacro %}
{% macro figures(pictures) %}
<div class="figures">
{% for picture in pictures %}
<figure><img src="{{ picture.data }}" alt="{{ picture.caption }}">
<figcaption>{{ picture.caption.removesuffix(".") }}.
{% for file in picture.files %}<a href="./{{ file | urlencode }}">{{ file[-3:] | upper }}</a>
{% endfor %}</figcaption></figure>
{% endfor %}
</div>
{% endmacro %}
"""

EXPERIMENT = """{% extends "base" %}{% import "parts" as parts %}
{% block title %}{{ study.name }}{% endblock %}
{% block body %}
<p class="aside"><a href="../../index.html">All experiments</a></p>
<h1>{{ study.name }}</h1>
{{ parts.conclusions(conclusions, warnings) }}

{% set estimated = "effective_sample_size" in rows[0] %}{% set statistic = rows[0].statistic %}
<h2 id="summary">Summary</h2>
<table>
<tr><th>Objective<th>Learner<th>{{ statistic | title }} score<th>Interval
{% if statistic != "mean" %}<th>Mean score{% endif %}<th>Collapsed<th>Collapse rate
<th>{{ statistic | title }} final return<th>Diverged
{% if estimated %}<th>Effective sample size{% endif %}<th>Settings<th>Chosen</tr>
{% for row in rows %}
<tr><td>{{ row.objective }}<td>{{ row.learner }}<td class="n">{{ row.estimate | amount }}
{{ parts.interval(row.low, row.high, row.analysis.reported_scores if row.analysis.too_few else none) }}
{% if statistic != "mean" %}<td class="n">{{ row.mean | amount }}{% endif %}
<td class="n">{{ row.collapsed }} of {{ row.runs }}
<td class="n">up to {{ (100 * row.collapse_rate_high) | round(1 if row.runs > 30 else 0) | number }}%
<td class="n">{{ row.final | amount }}<td class="n">{{ row.diverged }}
{% if estimated %}<td class="n">{{ row.effective_sample_size | amount }}{% endif %}
<td class="n">{{ "{:,}".format(study[row.learner].settings | length) }}
<td>{{ parts.setting(row.choices[0].parameters) }}</tr>
{% endfor %}
</table>
<p class="aside">Where a learner has several settings, one is chosen on the first runs and reported
on the rest. A run's score is its mean return over the checkpoints after step 0. Shown is the
{{ rows | map(attribute="method") | unique | join("; the ") }}.
A run has collapsed if it diverged or fell far below the rest; the rate is the highest that the count
allows, with {{ "%g" | format(100 * study.config.confidence) }}% confidence.
{% if estimated %}The effective sample size is the median over checkpoints and runs: in episodes for
weighted_is, and in transitions for fqe.{% endif %}
Also as <a href="summary.csv">CSV</a> and <a href="summary.tex">LaTeX</a>.</p>

{% if study.pairs %}
<h2 id="comparisons">Comparisons</h2>
<details {{ "open" if study.pairs | length <= 20 }}><summary>Every pair of learners</summary>
<table>
<tr><th>Objective<th>First<th>Second<th>{{ statistic | title }} difference<th>Interval<th>First wins
<th>Adjusted p<th>Verdict</tr>
{% for pair in study.pairs %}
<tr><td>{{ pair.objective }}<td>{{ pair.first }}<td>{{ pair.second }}
<td class="n">{{ pair.difference | amount }}{{ parts.interval(pair.low, pair.high) }}
<td class="n">{{ pair.wins }} of {{ pair.runs }}<td class="n">{{ "%.2g" | format(pair.p_holm) }}
<td>{{ pair | verdict }}</tr>
{% endfor %}
</table></details>
<p class="aside">Scores are paired by run. p is from the {{ tests[statistic] }}, with Holm's adjustment
over the whole table, and a pair is decided if it is at most {{ "%g" | format(1 - study.config.confidence) }}.
The intervals invert that test, at {{ "%.4g" | format(100 * study.pairs[0].confidence) }}%, so just the
decided ones exclude 0. "More runs" would find a difference of the size
seen four times in five; fix <code>selection_runs</code> so that they are all reported.
Also as <a href="comparisons.csv">CSV</a>.</p>
{% endif %}

{% set swept = rows | selectattr("choices.0.parameters") | list %}
{% if swept %}
<h2 id="choice">Settings that these runs cannot tell from the chosen one</h2>
{% for row in swept %}{% set rivals = row.analysis.rivals | length %}
<details><summary>{{ row.learner }}, {{ row.objective }}: the chosen setting does not beat
{{ "{:,}".format(rivals) }} of {{ "{:,}".format(row.analysis.reportable | length - 1) }} others</summary>
<table>
<tr><th>Setting<th>Parameters<th>{{ statistic | title }} score<th>Runs won against the chosen</tr>
{% for choice in row.choices %}
<tr class="{{ "rival" if not loop.first }}"><td class="n">{{ choice.setting }}
<td>{{ parts.setting(choice.parameters) }}<td class="n">{{ choice.score | amount }}
<td>{% if loop.first %}chosen{% else %}{{ choice.wins }} of {{ row.runs }}
{{- ", so ahead of it on these runs" if choice.ahead }}{% endif %}</tr>
{% endfor %}
</table>
{% if rivals >= row.choices | length %}<p class="aside"><code>study.rivals</code> lists the rest.</p>
{% endif %}</details>
{% endfor %}
<p class="aside">By a sign test of each setting against the chosen one, on the reporting runs.
{% if study.config.search == "race" %}After a race, only the slices through a winner have such runs.
{% endif %}Choosing again from this list would flatter the result.</p>
{% endif %}

{% for section in sections %}
<h2>{{ section.heading }}</h2>
{{ parts.figures(section.pictures) }}
{% for note in section.notes %}<p class="aside">{{ note }}</p>{% endfor %}
{% endfor %}

<h2 id="warnings">Warnings</h2>
{% if warnings %}<ul class="warning">{% for warning in warnings %}<li>{{ warning }}</li>{% endfor %}</ul>
{% else %}<p>None.</p>{% endif %}

<h2 id="reproduce">To reproduce</h2>
<p>Save this as <code>grid.yaml</code>, and run <code>snakemake --cores 2 --configfile grid.yaml</code>.</p>
<pre>{{ config }}</pre>
<p class="aside">{% for package, version in study.manifest.versions.items() %}
{{ package }} {{ version }}{{ "," if not loop.last }}{% endfor %}</p>
{% endblock %}
"""

OVERVIEW = """{% extends "base" %}{% import "parts" as parts %}
{% block title %}Experiments{% endblock %}
{% block body %}
<h1>Experiments</h1>
{% for name, report in reports.items() %}
{% set page = "./" ~ name | urlencode ~ "/report/index.html" %}
<h2><a href="{{ page }}">{{ name }}</a></h2>
{{ parts.conclusions(report.conclusions, report.warnings, page) }}
{% endfor %}
{% if unreported %}<p class="aside">No current report: {{ unreported | join(", ") }}.</p>{% endif %}
{% for shown in pools %}
<h2>{{ shown.pool.objective }}, across {{ shown.pool.experiments | join(", ") }}</h2>
<table>
<tr><th>Learner<th>Interquartile mean<th>95% interval<th>Diverged or infinite runs</tr>
{% for label, (mean, low, high) in shown.means.items() %}
<tr><td>{{ label }}<td class="n">{{ mean | amount }}{{ parts.interval(low, high) }}
<td class="n">{{ shown.pool.failed(label) }}</tr>
{% endfor %}
</table>
<p class="aside">Learners are matched by label. Each run scores its gain over the untrained policy,
as a share of that policy's return: 0 is no better, and where returns are costs, 1 is no cost at all.
Each experiment gives its last {{ shown.pool.runs }} reporting runs.</p>
{{ parts.figures(shown.pictures) }}
{% endfor %}
{% if more %}<p class="aside">{{ more }} smaller groups of experiments also share learners;
pipeline.plots draws any of them.</p>{% endif %}
{% endblock %}
"""

TEMPLATES = {"base": BASE, "parts": PARTS, "experiment": EXPERIMENT, "overview": OVERVIEW}


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        one.__name__: one
        for one in (
            style.amount,
            style.amounts,
            style.number,
            conclusion.verdict,
        )
    }
    environment.globals["tests"] = paired.TESTS
    return environment.get_template(template).render(values)
