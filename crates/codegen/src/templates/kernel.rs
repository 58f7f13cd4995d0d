
const fn named(mut self, name: &'static str, symbol: &'static str) -> Self {
    self.name = name;
    self.symbol = symbol;
    self
}

const fn named_as<const COUNT: usize>(self, others: &[Self]) -> [Self; COUNT] {
    let mut kernels = [self; COUNT];
    let mut index = 0;
    while index < COUNT {
        kernels[index].name = others[index].name;
        kernels[index].symbol = others[index].symbol;
        index += 1;
    }
    kernels
}
