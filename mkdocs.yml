site_name: polyfid
theme: readthedocs
