examples = {}
foreach name : ['loop', 'callbacks', 'train_mnist']
  examples += {name: executable(name, name + '.c', dependencies: [feedline, libm])}
endforeach
