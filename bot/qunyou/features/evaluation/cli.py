"""`qunyou eval`."""

import sys
from typing import Annotated

import typer

from qunyou.config.options import DATA, Data, Run
from qunyou.features.evaluation.evaluation import Evaluation, Evaluations

Only = Annotated[str, typer.Option(metavar="文字", help="只测名字或类别里有这些字的场景")]


def register(app: typer.Typer, run: Run[Evaluations]) -> None:
    @app.command("eval")
    def evaluate(only: Only = "", data: Data = DATA) -> None:
        """用一组群聊场景给你的模型和人设打分。会真的调用模型，花费计入账单。"""
        run(data, lambda evaluations: _evaluate(evaluations.new(only)))


async def _evaluate(evaluation: Evaluation) -> None:
    print(f"正在用 {evaluation.model} 测 {len(evaluation.scenes)} 个场景……", file=sys.stderr)
    await evaluation.run(lambda r: print("×" if r.faults else "√", r.scene.name, file=sys.stderr))
    for result in evaluation.failures:
        print(f"\n没通过：{result.scene.name}")
        print(f"  场景　{result.cue}\n  它说　{' / '.join(result.said) or '（没有说话）'}")
        print(f"  问题　{'；'.join(result.faults)}")
    print(f"\n得分：{evaluation.score} / 100")
    for kind, (passed, total) in evaluation.by_kind().items():
        print(f"  {kind}　{passed}/{total}")
    spent = evaluation.spent
    price = f"{spent.yuan:.4f} 元" if spent.yuan else "模型没有填价格"
    print(f"花费：{spent.calls} 次调用，{spent.tokens:,} token（缓存 {spent.cached:,}），{price}")
    print("场景和标准由模型编写、标注，按文字匹配判分；请对照上面的原话来看。")
