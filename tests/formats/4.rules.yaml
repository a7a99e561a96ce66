ignore: []
