"""The libraries train on two ranks, to the weights that a plain loop reaches on whole batches."""

import accelerate
import lightning as L
import torch
import torch.distributed as dist
import torchmetrics
import transformers
from checking import numbers, run_checks, same
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler

X = numbers(1, 16, 6)
Y = X[:, :3].argmax(1)
EXAMPLES = [{"x": x, "labels": y} for x, y in zip(X, Y, strict=True)]
RATE = 0.3


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3))
        for number, parameter in enumerate(self.parameters()):
            parameter.data.copy_(numbers(number, *parameter.shape) / 3)

    def forward(self, x, labels):
        logits = self.layers(x)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def optimizer_of(model):
    return torch.optim.SGD(model.parameters(), RATE, momentum=0.9)


WHOLE = Classifier()
optimizer = optimizer_of(WHOLE)
for batch in [*DataLoader(EXAMPLES, 8)] * 2:
    optimizer.zero_grad()
    WHOLE(**batch)["loss"].backward()
    optimizer.step()
LOGITS = WHOLE.layers(X).detach()


def check_accelerate():
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    assert accelerator.num_processes == 2
    model = Classifier()
    model, optimizer, loader = accelerator.prepare(
        model, optimizer_of(model), DataLoader(EXAMPLES, 2)
    )
    for _ in range(2):
        for batch in loader:
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
    same(accelerator.unwrap_model(model).state_dict(), WHOLE.state_dict())
    parts = [accelerator.gather_for_metrics(model(**batch)["logits"].detach()) for batch in loader]
    same(torch.cat(parts), LOGITS)


def check_trainer():
    for resume in None, "out/checkpoint-2":
        arguments = transformers.TrainingArguments(
            "out",
            per_device_train_batch_size=4,
            max_steps=4,
            save_steps=2,
            max_grad_norm=0,
            lr_scheduler_type="constant",
            train_sampling_strategy="sequential",
            use_cpu=True,
            disable_tqdm=True,
        )
        model = Classifier()
        optimizers = optimizer_of(model), None
        trainer = transformers.Trainer(model, arguments, None, EXAMPLES, optimizers=optimizers)
        trainer.train(resume_from_checkpoint=resume)
        assert isinstance(trainer.model_wrapped, nn.parallel.DistributedDataParallel)
        same(model.state_dict(), WHOLE.state_dict())
    same(torch.from_numpy(trainer.predict(EXAMPLES).predictions), LOGITS)


class Lit(L.LightningModule):
    def __init__(self, is_automatic):
        super().__init__()
        self.model, self.automatic_optimization = Classifier(), is_automatic
        self.area = torchmetrics.AUROC("multiclass", num_classes=3)

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        if not self.automatic_optimization:
            self.optimizers().zero_grad()
            self.manual_backward(loss)
            self.optimizers().step()
        return loss

    def validation_step(self, batch):
        output = self.model(**batch)
        self.area.update(output["logits"], batch["labels"])
        self.log("area", self.area)
        self.log("loss", output["loss"], sync_dist=True)

    def configure_optimizers(self):
        return optimizer_of(self)


def check_lightning():
    loader = DataLoader(EXAMPLES, 4, sampler=DistributedSampler(EXAMPLES, shuffle=False))
    for is_automatic in True, False:
        options = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
        trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, **options)
        trainer.fit(module := Lit(is_automatic), loader, loader)
        same(module.model.state_dict(), WHOLE.state_dict())
    area = torchmetrics.functional.auroc(LOGITS, Y, "multiclass", num_classes=3)
    same(trainer.callback_metrics, {"area": area, "loss": WHOLE(X, Y)["loss"].detach()})


assert dist.is_available() and not dist.is_initialized()
run_checks(globals())
