"""The pages' HTML. It lives in a module so that editing it redraws reports, like any plotting code."""

BASE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{% block title %}{% endblock %}</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 78rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #ddd; text-align: left }
td.n { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)) }
figure { margin: .6rem } img { max-width: 100% }
figcaption, .aside { color: #555; font-size: 13px }
pre { background: #f5f5f5; padding: 1rem; overflow-x: auto }
</style>
</head>
<body>{% block body %}{% endblock %}</body>
</html>
"""

EXPERIMENT = """{% extends "base" %}
{% block title %}{{ study.name }}{% endblock %}
{% block body %}
<h1>{{ study.name }}</h1>
<h2>Summary</h2>
<table>
<tr><th>Objective<th>Learner<th>Mean return<th>Interval<th>Final return<th>Runs<th>Diverged
<th>Settings<th>Chosen</tr>
{% for row in rows | sort(attribute="objective") %}
<tr><td>{{ row.objective }}<td>{{ row.learner }}<td class="n">{{ row.mean | figure }}
<td class="n">{% if row.low == row.low %}{{ row.low | figure }} to {{ row.high | figure }}
{% else %}none{% endif %}
<td class="n">{{ row.final | figure }}<td class="n">{{ row.runs }}<td class="n">{{ row.diverged }}
<td class="n">{{ row.settings }}
<td>{% for name, value in row.chosen.items() %}{{ name }}&nbsp;{{ value }}{{ ", " if not loop.last }}
{% endfor %}</tr>
{% endfor %}
</table>
<p class="aside">Each learner's setting is chosen on the first runs and reported on the rest.
The mean is over checkpoints; {{ rows | map(attribute="method") | unique | join("; ") }}.
Also as <a href="summary.csv">CSV</a>.</p>
{% for heading, group in pictures.items() %}
<h2>{{ heading }}</h2>
<div class="figures">
{% for picture in group %}
<figure><img src="{{ picture.data }}" alt="{{ picture.caption }}">
<figcaption>{{ picture.caption }}:
{% for file in picture.files %}<a href="{{ file | urlencode }}">{{ file[-3:] | upper }}</a>
{% endfor %}</figcaption></figure>
{% endfor %}
</div>
{% endfor %}
<h2>To reproduce</h2>
<pre>{{ config }}</pre>
<p class="aside">{% for package, version in study.manifest.versions.items() %}
{{ package }} {{ version }}{{ "," if not loop.last }}{% endfor %}</p>
{% endblock %}
"""

TEMPLATES = {"base": BASE, "experiment": EXPERIMENT}
