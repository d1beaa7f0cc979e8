"""Making and examining Gymnasium environments. Import these late, as Gymnasium loads slowly."""
