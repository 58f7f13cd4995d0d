/// `module` with its specialisation constants fixed at the values in `data`.
///
/// wgpu reads SPIR-V through naga, which takes the workgroup size from `LocalSize` alone. Given the
/// module as it is, it would run a specialisable workgroup with one thread.
pub(super) fn frozen(module: &[u32], map: &[MapEntry], data: &[u8]) -> Vec<u32> {
    const EXECUTION_MODE: u32 = 16;
    const CONSTANT_TRUE: u32 = 41;
    const CONSTANT_FALSE: u32 = 42;
    const CONSTANT: u32 = 43;
    const CONSTANT_COMPOSITE: u32 = 44;
    /// The opcode of each kind of specialisation constant is this much above the constant's.
    const SPECIALIZABLE: u32 = 7;
    const DECORATE: u32 = 71;
    const EXECUTION_MODE_ID: u32 = 331;
    const SPEC_ID: u32 = 1;
    const BUILT_IN: u32 = 11;
    const WORKGROUP_SIZE: u32 = 25;
    const LOCAL_SIZE: u32 = 17;
    const LOCAL_SIZE_ID: u32 = 38;

    let (header, mut rest) = module.split_at(module.len().min(5));
    let mut instructions = Vec::<(u32, Vec<u32>)>::new();
    // By result id, the operands of each constant and the bytes of each new value.
    let mut constants = alloc::collections::BTreeMap::new();
    let mut values = alloc::collections::BTreeMap::new();
    let mut built_in = None;
    while let Some(first) = rest.first() {
        let (words, later) = rest.split_at(*first as usize >> 16);
        let mut op = first & 0xffff;
        let mut operands = words[1..].to_vec();
        rest = later;
        if (CONSTANT_TRUE..=CONSTANT_COMPOSITE).contains(&op.wrapping_sub(SPECIALIZABLE)) {
            op -= SPECIALIZABLE;
        }
        match (op, &mut operands[..]) {
            (DECORATE, &mut [target, SPEC_ID, id]) => {
                let entry = map.iter().find(|entry| entry.id == id);
                values.extend(entry.map(|it| (target, &data[it.offset as usize..][..8])));
                continue;
            }
            (DECORATE, &mut [target, BUILT_IN, WORKGROUP_SIZE]) => built_in = Some(target),
            (CONSTANT_TRUE | CONSTANT_FALSE, [_, id]) if values.contains_key(id) => {
                op = if values[id][0] == 0 { CONSTANT_FALSE } else { CONSTANT_TRUE };
            }
            (CONSTANT | CONSTANT_COMPOSITE, [_, id, parts @ ..]) => {
                if let Some(bytes) = values.get(id) {
                    parts.copy_from_slice(&from_bytes(bytes)[..parts.len()]);
                }
                constants.insert(*id, parts.to_vec());
            }
            _ => {}
        }
        instructions.push((op, operands));
    }

    let mut frozen = header.to_vec();
    for (mut op, mut operands) in instructions {
        let axes = match (op, &operands[..]) {
            (EXECUTION_MODE, [_, LOCAL_SIZE, ..]) => {
                built_in.and_then(|id| constants.get(&id)).cloned()
            }
            (EXECUTION_MODE_ID, [_, LOCAL_SIZE_ID, axes @ ..]) => Some(axes.to_vec()),
            _ => None,
        };
        // An axis that is computed is no constant, and naga refuses the instruction that computes it.
        let size = |axis: &u32| constants.get(axis).map(|value: &Vec<u32>| value[0]);
        if let Some(sizes) = axes.and_then(|axes| axes.iter().map(size).collect::<Option<Vec<_>>>())
        {
            op = EXECUTION_MODE;
            operands = [&[operands[0], LOCAL_SIZE], &sizes[..]].concat();
        }
        let word_count = u32::try_from(1 + operands.len()).unwrap_or_default();
        frozen.push(word_count << 16 | op);
        frozen.extend(operands);
    }
    frozen
}
