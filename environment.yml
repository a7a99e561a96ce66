# From the root of a clone: micromamba create -f environment.yml
name: kdrift-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11
  - anywidget >=0.9
  - cryptography >=42
  - ipywidgets >=8.1
  - jinja2 >=3.1
  - jsonschema >=4.18
  - jupyterlab >=4.2
  - matplotlib-base >=3.8
  - msgspec >=0.19
  - nbval >=0.11
  - numpy >=1.26
  - orjson >=3.10
  - pandas >=2.2
  - pathspec >=0.12
  - psutil >=5.9
  - py-rattler >=0.22
  - pyarrow >=16
  - pytest >=8
  - python-kubernetes >=35
  - pyyaml >=6
  - urllib3 >=2,<3
  - pip
  - pip:
      - --editable .
