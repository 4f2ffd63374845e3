"""A toy solver: the deflection of a cantilever whose height tapers, taken as constant along each segment."""

import sys
from pathlib import Path

LENGTH, WIDTH, ROOT_HEIGHT = 1000.0, 30.0, 60.0

pairs = (line.split("=") for line in Path(sys.argv[1]).read_text().splitlines() if "=" in line)
deck = {name.strip(): float(value) for name, value in pairs}
segments = int(deck["segments"])
step = LENGTH / segments

slope = deflection = 0.0
rows = ["0 0"]
for segment in range(segments):
    middle = (segment + 0.5) / segments
    height = ROOT_HEIGHT * (1 - (1 - deck["taper"]) * middle)
    curvature = deck["load"] * LENGTH * (1 - middle) / (deck["modulus"] * WIDTH * height**3 / 12)
    deflection += slope * step + curvature * step**2 / 2
    slope += curvature * step
    rows.append(f"{(segment + 1) / segments} {deflection}")

Path("deflection.txt").write_text("\n".join(rows) + "\n")
print("tip deflection", deflection)
print("solution complete")
