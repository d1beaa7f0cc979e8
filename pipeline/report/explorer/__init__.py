"""The data behind the page's explorer. templates/explorer.js draws it, and computes no statistic."""
