"""The explanations of the parameters that many text operators and vocabularies share."""

TEXT = {
    "with_offsets": """True also gives each token's start and end, in bytes of UTF-8. Give `map` three `output_columns`
        then.""",
    "keep_whitespace": "True makes each run of white space a token too. False drops it.",
    "lower_case": "True applies `CaseFold` and strips accents, in place of `normalization_form`.",
    "normalization_form": "the `NormalizeForm` that the text is brought to first, unless `lower_case` is True.",
    "preserve_unused_token": "True leaves [CLS], [SEP], [UNK], [PAD], [MASK] and [unused0], [unused1]... whole.",
    "suffix_indicator": "the prefix that marks the pieces in the vocabulary that continue a word.",
    "max_bytes_per_token": "the longest word to split, in bytes of UTF-8. A longer one counts as unknown.",
    "special_tokens": 'further tokens to give ids to, such as `["<pad>", "<unk>"]`.',
    "special_first": "True gives the special tokens the first ids, and False the last ones.",
}

SENTENCE_PIECE_TRAINING = {
    "vocab_size": "the number of pieces in the model. Training fails if the text is too short for so many.",
    "character_coverage": "the share of the text's characters that the model must cover, such as 0.9995 or 1.0.",
    "model_type": "the `SentencePieceModel` that chooses the algorithm.",
    "params": "further options for SentencePiece's trainer, as a dict. Pass `{}` for none.",
}
