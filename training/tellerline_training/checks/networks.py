"""The networks of the finder and the reader."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tellerline.checks import check_detector, line_detector
from tellerline.checks.layout import PAGE_SIZE
from tellerline.checks.lines import ALPHABET, LINE_HEIGHT, Field


def build_convolution(
    in_channels: int, out_channels: int, stride: int | tuple[int, int] = 1, kernel: int = 3
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = build_convolution(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.branch(x)
        return x + branch


class _ConvNextBlock(nn.Module):
    """A ConvNeXt block: a depthwise convolution over frames, then an MLP over channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise_convolution = nn.Conv2d(
            channels, channels, (1, 7), padding=(0, 3), groups=channels
        )
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, frames: Tensor) -> Tensor:
        mixed = (
            self.depthwise_convolution(frames.unsqueeze(1).permute(0, 3, 1, 2))
            .permute(0, 2, 3, 1)
            .flatten(1, 2)
        )
        residual: Tensor = self.mlp(mixed)
        return frames + residual


class LineNetwork(nn.Module):
    """Maps line images (batch, 1, height, width) and a field hint to CTC log probabilities.

    The output's shape is (batch, frame, class). `extra_block_count` deepens both the stem and the
    blocks before the LSTM.
    """

    def __init__(self, width: int = 192, extra_block_count: int = 0) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            build_convolution(1, 24, 2, kernel=4),
            build_convolution(24, 56, 2),
            Residual(56),
            build_convolution(56, 96, (2, 1)),
            *(Residual(96) for _ in range(1 + extra_block_count)),
        )
        self.frame_projection = nn.Sequential(
            nn.Linear(96 * LINE_HEIGHT // 8, width), nn.LayerNorm(width)
        )
        self.embed_field = nn.Embedding(len(Field), width)
        nn.init.normal_(self.embed_field.weight, std=0.2)
        self.pre_lstm_blocks = nn.Sequential(
            *(_ConvNextBlock(width) for _ in range(2 + extra_block_count))
        )
        self.norm = nn.LayerNorm(width)
        self.lstm = nn.LSTM(width, width // 2, bidirectional=True, batch_first=True)
        self.post_lstm_block = _ConvNextBlock(width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(ALPHABET)))

    def forward(self, ink: Tensor, field: Tensor) -> Tensor:
        features = self.frame_projection(self.stem(ink).permute(0, 3, 2, 1).flatten(2))
        frames = self.pre_lstm_blocks(features + self.embed_field(field).unsqueeze(1))
        with torch.autocast(ink.device.type, enabled=False):
            frames = frames + 2 * self.lstm(self.norm(frames.float()))[0]
        return functional.log_softmax(self.head(self.post_lstm_block(frames)).float(), dim=2)


class SmallLineNetwork(nn.Module):
    """A recognizer of machine print, with a quarter of the multiplications of LineNetwork.

    It has the same inputs and output, and no LSTM.
    """

    def __init__(self, width: int = 112) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            build_convolution(1, 16, 2, kernel=4),
            build_convolution(16, 32, 2),
            build_convolution(32, 48, (2, 1)),
            Residual(48),
        )
        self.frame_projection = nn.Sequential(
            nn.Linear(48 * LINE_HEIGHT // 8, width), nn.LayerNorm(width)
        )
        self.embed_field = nn.Embedding(len(Field), width)
        nn.init.zeros_(self.embed_field.weight)
        self.blocks = nn.Sequential(*(_ConvNextBlock(width) for _ in range(3)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(ALPHABET)))

    def forward(self, ink: Tensor, field: Tensor) -> Tensor:
        frames = self.frame_projection(self.stem(ink).permute(0, 3, 2, 1).flatten(2))
        frames = self.blocks(frames + self.embed_field(field).unsqueeze(1))
        return functional.log_softmax(self.head(frames).float(), dim=2)


class _TransformerLayer(nn.Module):
    """A pre-norm transformer layer."""

    def __init__(self, channels: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.qkv_projection = nn.Sequential(
            nn.LayerNorm(channels), nn.Linear(channels, 3 * channels)
        )
        self.output_projection = nn.Linear(channels, channels)
        self.mlp = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
        )

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        parts = self.qkv_projection(tokens).reshape(
            tokens.shape[0], tokens.shape[1], 3, self.heads, -1
        )
        query, key, value = parts.permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        tokens = tokens + self.output_projection(attended.transpose(1, 2).flatten(2))
        residual: Tensor = self.mlp(tokens)
        updated: Tensor = tokens + residual
        return updated


class LineClassifier(nn.Module):
    """Maps the texts and boxes of a check's lines to each line's logits for each Field.

    Attention is biased by the offsets between lines, so that a value can attend to its caption.
    """

    def __init__(self, width: int = 128, depth: int = 3, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.embed_characters = nn.Embedding(len(ALPHABET), 24)
        self.ngrams = nn.Sequential(
            nn.Conv1d(24, 64, 4, padding=2), nn.ReLU(), nn.Conv1d(64, 96, 4, 2, 2), nn.ReLU()
        )
        self.text = nn.Linear(3 * 96, width)
        self.box = nn.Sequential(nn.Linear(6, width), nn.ReLU(), nn.Linear(width, width))
        self.position_bias_mlp = nn.Sequential(
            nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, depth * heads)
        )
        self.layers = nn.ModuleList(_TransformerLayer(width, heads) for _ in range(depth))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(Field)))

    def forward(self, texts: Tensor, boxes: Tensor, is_present: Tensor | None = None) -> Tensor:
        ngrams = self.ngrams(self.embed_characters(texts.flatten(0, 1)).transpose(1, 2))
        pooled = torch.cat([ngrams.amax(dim=2), ngrams.mean(dim=2), ngrams[:, :, 1]], dim=1)
        left, right, y, height = boxes.unbind(2)
        center, log_height = (left + right) / 2, (height.clamp(min=0.005) * 25).log()
        geometry = torch.stack([left, right, center, right - left, y], dim=2) * 4 - 2
        tokens = self.box(torch.cat([geometry, log_height[:, :, None]], dim=2))
        tokens = tokens + self.text(pooled).reshape(tokens.shape)
        pairs = ((left, left), (left, right), (right, left), (center, center), (y, y))
        offsets = torch.stack([a[:, :, None] - b[:, None] for a, b in pairs], dim=3)
        biases = self.position_bias_mlp(torch.cat([3 * offsets, (20 * offsets).tanh()], dim=3))
        biases = 4 * biases.permute(0, 3, 1, 2)
        if is_present is not None:
            biases = biases - 1e4 * ~is_present[:, None, None]
        for index, layer in enumerate(self.layers):
            bias = biases[:, index * self.heads : (index + 1) * self.heads]
            tokens = layer(tokens, bias.to(tokens.dtype).contiguous())
        logits: Tensor = self.head(tokens).float()
        return logits


class PageNetwork(nn.Module):
    """Maps a picture to feature maps with a cell per 8 x 8 pixels, and to image-level logits.

    `channel_counts` is for the strides 2, 4, 8, 16 and 32. The names here end in their stride.
    """

    def __init__(
        self,
        size: tuple[int, int],
        channel_counts: tuple[int, ...],
        map_count: int,
        score_count: int,
        is_deep: bool = False,
    ) -> None:
        super().__init__()
        self.size = size
        channels_2, channels_4, channels_8, channels_16, channels_32 = channel_counts
        self.encoder_stride_8 = nn.Sequential(
            build_convolution(1, channels_2, 2, kernel=4),
            build_convolution(channels_2, channels_4, 2),
            *[Residual(channels_4)] * is_deep,
            build_convolution(channels_4, channels_8, 2),
            Residual(channels_8),
        )
        self.encoder_stride_16 = nn.Sequential(
            build_convolution(channels_8, channels_16, 2), Residual(channels_16)
        )
        self.encoder_stride_32 = build_convolution(channels_16, channels_32, 2)
        self.position_embedding = nn.Parameter(
            0.2 * _build_position_embedding(size[1] // 32, size[0] // 32, channels_32)
        )
        self.transformer_encoder = nn.Sequential(
            *(_TransformerLayer(channels_32) for _ in range(2 + is_deep)), nn.LayerNorm(channels_32)
        )
        self.decoder_stride_32 = build_convolution(channels_32, channels_16, kernel=1)
        self.decoder_stride_16 = build_convolution(channels_16, channels_8)
        self.output_block = nn.Sequential(
            Residual(channels_8), build_convolution(channels_8, 2 * channels_8, kernel=1)
        )
        self.head_maps = nn.Conv2d(2 * channels_8, map_count, 1)
        self.head_scores = nn.Linear(channels_32, score_count)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        features_8 = self.encoder_stride_8(picture)
        features_16 = self.encoder_stride_16(features_8)
        features_32 = self.encoder_stride_32(features_16)
        tokens = self.transformer_encoder(
            features_32.flatten(2).transpose(1, 2) + self.position_embedding
        )
        decoded = self.decoder_stride_32(tokens.transpose(1, 2).reshape(features_32.shape))
        decoded = self.decoder_stride_16(
            features_16 + functional.interpolate(decoded, scale_factor=2)
        )
        features = self.output_block(features_8 + functional.interpolate(decoded, scale_factor=2))
        # bfloat16 is too coarse for coordinates.
        with torch.autocast(picture.device.type, enabled=False):
            return self.head_maps(features.float()), self.head_scores(tokens.float().mean(dim=1))


def _build_position_embedding(rows: int, columns: int, channels: int) -> Tensor:
    """Return random sinusoidal position embeddings, which are similar for nearby cells."""
    y, x = torch.meshgrid(torch.linspace(0, 1, rows), torch.linspace(0, 1, columns), indexing="ij")
    phases = torch.stack([x.flatten(), y.flatten()], dim=1) @ (4 * torch.randn(2, channels))
    return torch.sin(phases + 6.3 * torch.rand(channels))


def build_reader_networks() -> dict[str, nn.Module]:
    """Return the reader's networks, untrained, by the stems of their file names.

    "lines" is the first recognizer, and "lines_second" rereads the lines that it is uncertain of.
    """
    side, line_map_count = check_detector.INPUT_SIDE, 2 * line_detector.CHANNEL_COUNT
    return {
        "check_detector": PageNetwork(
            (side, side), (16, 24, 48, 96, 128), check_detector.MAP_COUNT, 1, is_deep=True
        ),
        "line_detector": PageNetwork(PAGE_SIZE, (12, 24, 40, 64, 96), line_map_count, 3),
        "line_classifier": LineClassifier(),
        "lines": LineNetwork(),
        "lines_second": LineNetwork(extra_block_count=3),
        "numbers": LineNetwork(),
        "captions": SmallLineNetwork(),
        "code_lines": SmallLineNetwork(),
    }
