"""Plans the grid: finds the cells that a config still needs, prices them, and packs them into jobs."""
