import json, os

T = dict(evidence=0.25, loo=0.1, varpen=1.5, top=2, topvar=1.5, topev=0.5, infl=2.0, infl0=1.0, temper=30)
T.update(json.loads(os.environ.get("PFT", "{}")))
