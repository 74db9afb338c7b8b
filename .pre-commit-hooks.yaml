- id: dpverify
  name: dpverify
  description: Proves the targets under [tool.dpverify] in pyproject.toml, for all sizes.
  entry: dpverify check --strict
  language: python
  # A change to any file that a target imports can break a proof, so the whole gate runs each time.
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
