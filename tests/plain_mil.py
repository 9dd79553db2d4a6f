"""The paper's heads and loss as it describes them, one bag at a time: the oracle and the benchmark's peer."""

import math

import torch
from torch import nn
from torch.nn import functional


class PlainPooling(nn.Module):
    def __init__(self, kind, features, dropout):
        super().__init__()
        self.kind, self.stem, self.out = kind, nn.Linear(features, 512), nn.Linear(512, 4)
        self.dropout = nn.Dropout(dropout)
        if kind == "abmil":
            self.attention = nn.Sequential(nn.Linear(512, 128), nn.Tanh(), nn.Linear(128, 1))

    def forward(self, bag):
        hidden = self.dropout(self.stem(bag).relu())
        if self.kind == "abmil":
            return self.out(self.attention(hidden).T.softmax(1) @ hidden)[0]
        return self.out(hidden).mean(0) if self.kind == "mean" else self.out(hidden).max(0).values


class PlainBlock(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.norm, self.qkv, self.project = nn.LayerNorm(512), nn.Linear(512, 1536, bias=False), nn.Linear(512, 512)
        self.local, self.dropout = nn.Conv1d(8, 8, 33, groups=8, bias=False), nn.Dropout(dropout)

    def forward(self, tokens):
        padded = functional.pad(self.norm(tokens), (0, 0, -len(tokens) % 256, 0))
        q, k, v = (part.view(-1, 8, 64).transpose(0, 1) for part in self.qkv(padded).chunk(3, 1))
        q = q / 8
        q_marks, k_marks = (part.reshape(8, 256, -1, 64).mean(2) for part in (q, k))
        a = (q_marks @ k_marks.mT).softmax(-1)
        z, eye = a.mT / (a.abs().sum(-1).max() * a.abs().sum(-2).max()), torch.eye(256, device=a.device)
        for _ in range(6):
            az = a @ z
            z = 0.25 * z @ (13 * eye - az @ (15 * eye - az @ (7 * eye - az)))
        mixed = ((q @ k_marks.mT).softmax(-1) @ z) @ ((q_marks @ k.mT).softmax(-1) @ v)
        mixed = mixed + functional.conv2d(v[None], self.local.weight[..., None], padding=(16, 0), groups=8)[0]
        return tokens + self.dropout(self.project(mixed.transpose(0, 1).flatten(1)))[-len(tokens) :]


class PlainTransMil(PlainPooling):
    def __init__(self, features, dropout):
        super().__init__("transmil", features, dropout)
        self.cls, self.norm = nn.Parameter(1e-6 * torch.randn(1, 512)), nn.LayerNorm(512)
        self.first, self.second = (PlainBlock(0.1 if dropout else 0) for _ in range(2))
        self.position = nn.ModuleList(nn.Conv2d(512, 512, size, padding=size // 2, groups=512) for size in (7, 5, 3))

    def forward(self, bag):
        hidden = self.dropout(self.stem(bag).relu())
        side = math.ceil(math.sqrt(len(bag)))
        tokens = self.first(torch.cat([self.cls, hidden, hidden[: side**2 - len(bag)]]))
        grid = tokens[1:].T.view(1, 512, side, side)
        grid = grid + sum(layer(grid) for layer in self.position)
        tokens = self.second(torch.cat([tokens[:1], grid[0].flatten(1).T]))
        return self.out(self.norm(tokens)[0])


def plain_head(kind, features, dropout=0.25):
    return PlainTransMil(features, dropout) if kind == "transmil" else PlainPooling(kind, features, dropout)


def plain_loss(logits, interval, censored):
    hazards = logits.sigmoid()
    survival = functional.pad(torch.cumprod(1 - hazards, 0), (1, 0), value=1.0)
    if censored:
        return -survival[interval + 1].clamp(1e-7).log()
    return -survival[interval].clamp(1e-7).log() - hazards[interval].clamp(1e-7).log()
