//! Vulkan's drivers.

use anyhow::{Context, Result};
use kernelsmith::Target;
use kernelsmith::report::Image;
use kernelsmith_measure::vulkan_driver::{self as vulkan, Adapter, Instance};

use super::{Answer, Device, Driver, Figures};

const LACKS_STATISTICS: &str =
    "gives no statistics (Mesa's RADV does, and needs no GPU: see `measure` in the manual)";

pub(super) struct Vulkan {
    instance: Instance,
    adapters: Vec<Adapter>,
}

struct Gpu<'a> {
    gpu: vulkan::Gpu,
    adapter: &'a Adapter,
}

impl Vulkan {
    pub(super) fn load() -> Result<Self> {
        let instance = Instance::of_system()?;
        Ok(Self { adapters: instance.adapters()?, instance })
    }
}

impl Driver for Vulkan {
    fn devices(&self) -> Result<Vec<(String, Option<&'static str>)>> {
        let lack = |adapter: &Adapter| (!adapter.gives_statistics()).then_some(LACKS_STATISTICS);
        Ok(self.adapters.iter().map(|adapter| (adapter.name.clone(), lack(adapter))).collect())
    }

    fn open(&self, device: usize) -> Result<Box<dyn Device + '_>> {
        let adapter = &self.adapters[device];
        Ok(Box::new(Gpu { gpu: self.instance.open(adapter)?, adapter }))
    }
}

impl Device for Gpu<'_> {
    fn load(&self, image: &Image, bytes: Vec<u8>) -> Result<Answer> {
        let minor = self.adapter.minor_version;
        if matches!(image.target, Target::Vulkan(needed) if u32::from(needed) > minor) {
            return Ok(Answer::Unfit(format!("this device has Vulkan 1.{minor}")));
        }
        let mut all = Vec::new();
        for kernel in &image.kernels {
            all.push(self.gpu.compile(image, &bytes, kernel).with_context(|| kernel.name.clone())?);
        }
        if all.iter().all(Option::is_none) {
            return Ok(Answer::Unfit("this driver cannot compile its stages alone".to_owned()));
        }
        let mut figures = Vec::new();
        for statistics in all {
            figures.push(match statistics {
                Some(statistics) => statistics.figures().into_iter().collect(),
                None => Figures::new(),
            });
        }
        Ok(Answer::Loaded(figures))
    }
}
