"""Fitting, validating, checkpointing and resuming, with torchmetrics."""

import lightning as L
import torch
import torchmetrics as M
from reporting import filled, randint, randn, report


class Classifier(L.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.save_hyperparameters()
        layers = torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 3)
        self.layers = filled(torch.nn.Sequential(*layers))
        self.example_input_array = torch.zeros(2, 8)
        kinds = M.Accuracy, M.F1Score, M.AUROC
        self.metrics = M.MetricCollection([kind("multiclass", num_classes=3) for kind in kinds])

    def forward(self, x):
        return self.layers(x)

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

    def validation_step(self, batch):
        self.metrics(self(batch[0]), batch[1])
        self.log_dict(self.metrics)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.rate)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


loader = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(randn(24, 8), randint(3, 24)), 8
)


def fit(epochs, checkpoint=None):
    trainer = L.Trainer(max_epochs=epochs, gradient_clip_val=1.0, enable_progress_bar=False)
    trainer.fit(Classifier(0.05), loader, loader, ckpt_path=checkpoint)
    return trainer


whole, resumed = fit(2), fit(2, fit(1).checkpoint_callback.best_model_path)
report("weights", weights := whole.model.state_dict())
loaded = Classifier.load_from_checkpoint(resumed.checkpoint_callback.best_model_path)
torch.testing.assert_close(loaded.state_dict(), weights, rtol=0, atol=0)
report("metrics", whole.validate(loaded, loader, verbose=False))
summary = L.pytorch.utilities.model_summary.ModelSummary(loaded)
report("summary", [summary.total_parameters, summary.total_flops])
