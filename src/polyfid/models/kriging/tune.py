import json, os
T = dict(spread_slope=0.7, spread_width=1.0, size_slope=1.0, warp_slope=1.5, warp_width=1.0, blend_slope=0.2,
  amp_slope=0.2, noise_slope=0.15, optimism=1.0, evidence=0.5, loo=0.3, varpen=1.0, tol=0.05, floor=1.0, top=0.5, topvar=1.0, infl=1.0)
T.update(json.loads(os.environ.get("PFT", "{}")))
