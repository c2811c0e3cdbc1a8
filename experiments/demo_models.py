"""Trains and exports every model on the synthetic demo: python -m experiments.demo_models"""

import json

from experiments.documents import RESULTS, ROOT
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.cli.main import main
from mrt_tf.runs.atomic import write_json

if __name__ == "__main__":
    scores = {}
    for name in ARCHITECTURES:
        out = ROOT / "runs" / "demo-models" / name
        if not (out / "export" / "1").exists():
            main(["train", f"--architecture={name}", "--data=demo", f"--out={out}"])
        (out / "export" / "1" / "saved_model.pb").stat()
        scores[name] = json.loads((out / "metrics.json").read_bytes())["test"]["full"]["ndcg@10"]
    write_json(RESULTS / "demo-models.json", scores)
    print(json.dumps(scores, indent=2))
