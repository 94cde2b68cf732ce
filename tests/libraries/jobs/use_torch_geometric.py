"""Graph layers on edge lists and sparse adjacency; batching, pooling and training."""

import torch
import torch_geometric as G
from reporting import filled, randint, randn, report
from torch_geometric import nn, utils

x, edges = randn(12, 4), utils.to_undirected(randint(12, 2, 30))
graphs = {
    "edges": edges,
    "coo": utils.to_torch_coo_tensor(edges, size=12),
    "csr": utils.to_torch_csr_tensor(edges, size=12),
}
layers = {
    "gcn": nn.GCNConv(4, 3),
    "gat": nn.GATConv(4, 3, heads=2),
    "sage": nn.SAGEConv(4, 3),
    "gin": nn.GINConv(nn.MLP([4, 5, 3], norm=None), train_eps=True),
}
for name, layer in layers.items():
    for form, graph in graphs.items():
        result = filled(layer)(x, graph)
        grads = torch.autograd.grad(result.square().sum(), [*layer.parameters()])
        report(f"{name} on {form}", [result, *grads])
report("max", filled(nn.SAGEConv(4, 3, aggr="max"))(x, graphs["csr"]))


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.GCNConv(4, 6), nn.SAGEConv(6, 6)
        self.pool, self.head = nn.TopKPooling(6), nn.Linear(18, 2)

    def forward(self, data):
        hidden = self.first(data.x, data.edge_index).tanh()
        whole = nn.aggr.MeanAggregation()(hidden, ptr=data.ptr)
        hidden, edges, _, batch, *_ = self.pool(hidden, data.edge_index, batch=data.batch)
        hidden = self.second(hidden, edges)
        pooled = whole, nn.global_add_pool(hidden, batch), nn.global_max_pool(hidden, batch)
        return self.head(torch.cat(pooled, 1))


samples = [G.data.Data(randn(n, 4), randint(n, 2, 2 * n), y=randint(2, 1)) for n in range(5, 11)]
model, losses = filled(Classifier()), []
optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
for data in [*G.loader.DataLoader(samples, batch_size=3)] * 2:
    optimizer.zero_grad()
    losses.append(torch.nn.functional.cross_entropy(model(data), data.y))
    losses[-1].backward()
    optimizer.step()
report("training", [losses, model.state_dict()])

adjacent = [G.transforms.ToSparseTensor(layout=torch.sparse_csr)(each) for each in samples]
torch.save(adjacent, "graphs.pt")
with torch.serialization.safe_globals([G.data.storage.GlobalStorage]):
    adjacent = torch.load("graphs.pt", weights_only=False)
report("batched adjacency", next(iter(G.loader.DataLoader(adjacent, 4, num_workers=1))).adj_t)
