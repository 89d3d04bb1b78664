"""The terms that reports use. A page explains each where it first appears."""

import re

TERMS = {
    "AUROC": "The area under the ROC curve, as a mean over classes. Guessing gives 50, and a "
    "perfect ranking 100.",
    "Backbone": "The pretrained Vision Transformer (ViT) that turns an image into tokens.",
    "Block": "One layer of the backbone. Each costs about the same.",
    "Budget": "The share of the patch tokens that a method may keep. It is written β for methods "
    "after the backbone, and keep for the others.",
    "Calibration": "How far probabilities can be taken at their word.",
    "Checkpoint": "The state of a model at one point of its training. Validation images choose "
    "which one is kept.",
    "Class token": "An extra token that belongs to no patch, and sums up the image.",
    "Control": "A simpler method that could explain a result.",
    "Curriculum": "Training in which the budget falls from one epoch to the next.",
    "Epoch": "One pass over the training images.",
    "External set": "Test images from outside the study, which play no part in any choice.",
    "Fold": "One part of the data. Each part is tested once, by a model that learned from others.",
    "Frontier": "The models that are the most accurate for their cost.",
    "GFLOPs": "Billions of multiplications for one image. It is the cost on any machine.",
    "Holm": "A correction that makes p-values larger, because several claims are tested.",
    "int8": "Arithmetic in 8-bit integers. It is faster, and may change some answers.",
    "Interval": "The two numbers in brackets. Such a range holds the true value 95% of the time. "
    "A difference whose interval includes zero is within noise.",
    "Log-loss": "How far a model's probabilities are from the labels. Lower is better.",
    "Macro F1": "The mean over classes of F1, which balances missed cases against false alarms. "
    "A rare class counts as much as a common one. The best is 100.",
    "Mask": "A picture that marks the lesion's pixels.",
    "NPV": "The negative predictive value: the share of the negative answers that are right.",
    "ONNX": "A file format for trained models, which runs without torch.",
    "Paper protocol": "The MedTokenBudget paper's setup. It splits by image, and reports the "
    "images that also chose the checkpoint.",
    "Patch": "A small square of the image. The backbone makes one token of each.",
    "PPV": "The positive predictive value: the share of the positive answers that are right.",
    "Retention": "The share of the lesion's patches that a method keeps.",
    "ROC": "A curve of sensitivity against false alarms, as the threshold moves.",
    "Seed": "The number that fixes one training run's random draws.",
    "Sensitivity": "The share of a class's images that are found. It is also called recall.",
    "Signal": "A number for each patch that needs no training, such as its token's length.",
    "Specificity": "The share of the other classes' images that raise no false alarm.",
    "Speed-up": "The stock backbone's time over this model's, on the same machine. It is often "
    "larger for a batch of images than for one.",
    "Spread": "How far a patch lies from the centre of the token that it was merged into.",
    "Strict protocol": "Our setup. It splits by lesion or patient where the data has ids, and "
    "test images choose nothing.",
    "Subgroup": "The images that share a value of a column, such as sex, or a third of them "
    "by a number such as age.",
    "Threshold": "The probability from which an image is flagged. Validation images choose it.",
    "Token": "The vector that stands for a patch. The backbone's work grows with their number.",
}


class Glossary:
    def __init__(self) -> None:
        self._unexplained = dict(TERMS)

    def first_used_in(self, text: str) -> dict[str, str]:
        """The terms in `text`, in the singular or plural, that no earlier text had."""
        used = [t for t in self._unexplained if re.search(rf"\b{t}(e?s)?\b", text, re.IGNORECASE)]
        return {term: self._unexplained.pop(term) for term in used}
