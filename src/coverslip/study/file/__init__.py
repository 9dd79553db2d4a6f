"""The study file: its keys, its presets, reading it and proposing one."""
