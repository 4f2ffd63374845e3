site_name: polyfid
theme: readthedocs
markdown_extensions:
  - toc:
      # Anchors as GitHub writes them, so that links work in both places.
      slugify: !!python/name:markdown.extensions.toc.slugify_unicode
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guides:
      - tables.md
      - python.md
      - gradients.md
      - meshes.md
      - bounds.md
      - simulator.md
      - cluster.md
      - designs.md
      - budget.md
      - estimate.md
      - answers.md
      - optimization.md
      - calibration.md
      - export.md
      - troubleshooting.md
  - Methods:
      - methods/stated-error.md
      - methods/polynomials.md
      - methods/kriging.md
      - methods/multi-fidelity.md
      - methods/statistics.md
      - methods/optimization.md
      - methods/calibration.md
      - methods/budget.md
      - methods/estimate.md
      - figures.md
      - benchmarks.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/files.md
      - reference/study.md
      - reference/saved-models.md
      - reference/problems.md
      - limits.md
      - architecture.md
