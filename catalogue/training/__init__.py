"""Recipes, and the one driver that trains every builder."""
