"""A frozen DINOv2 ViT-S/14 from the Hugging Face hub, and a small head. The codec must be `UDPHeatmap`."""

_base_ = ["heatmap.py"]

model = dict(
    backbone=dict(
        type="DINOv2",
        codec=None,
        size="small",
        layers=(8, 11),
        frozen=True,
        init_cfg=dict(type="Pretrained", checkpoint="hub://timm/vit_small_patch14_reg4_dinov2.lvd142m"),
    ),
    head=dict(type="TokenHeatmapHead", in_channels=2 * 384, loss=dict(_delete_=True, type="HeatmapCrossEntropy")),
    test_cfg=dict(shift_heatmap=False),
)
