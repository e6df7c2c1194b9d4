site_name: feedline
site_description: A fast, deterministic, resumable input pipeline for model training
site_dir: build/site
use_directory_urls: false  # so that the built pages also open from the disk
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  /repository/

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: teal

extra_css: [style.css]

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks:
  - docs/reference/pages.py
  - docs/repository_links.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_options: {warnings: false}  # tests/test_docstrings.py checks them
            docstring_section_style: list
            extensions: [docs/reference/as_in_help.py]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Get started:
      - Home: index.md
      - install.md
      - Tutorial: tutorial.md
  - Guides:
      - Bring your code:
          - guides/pytorch.md
          - guides/trainers.md
          - Move from MindSpore: from-mindspore.md
          - Move from DataPipes: guides/datapipes.md
      - Load your data:
          - guides/images.md
          - guides/detection.md
          - guides/video.md
          - guides/speech.md
          - guides/text.md
          - guides/pretraining.md
          - guides/fine-tuning.md
          - guides/tables.md
          - guides/records.md
          - guides/graphs.md
      - Scale up:
          - guides/checkpoints.md
          - guides/many-ranks.md
          - guides/object-storage.md
          - guides/caching.md
          - guides/device.md
          - guides/ray.md
      - Troubleshoot:
          - guides/profiling.md
          - guides/bad-data.md
      - Extend:
          - guides/extending.md
          - Use another language: other-languages.md
  - Concepts:
      - Pipelines:
          - concepts/datasets.md
          - concepts/randomness.md
          - concepts/workers.md
          - concepts/reading-files.md
      - PyTorch:
          - concepts/dataloader.md
          - concepts/lowering.md
          - concepts/deferred-images.md
      - Internals:
          - concepts/jpeg.md
          - architecture.md
  - Facts and figures:
      - sources.md
      - cli.md
      - performance.md
      - limits.md
      - stored-formats.md
