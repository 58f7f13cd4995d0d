//! Vulkan's drivers.

use anyhow::{Context, Result};
use kernelsmith::Target;
use kernelsmith::report::{Image, Kernel};
use kernelsmith_measure::vulkan_driver::{self as vulkan, Adapter, Instance};

use super::{Answer, Device, Driver};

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
        let compile =
            |it: &Kernel| self.gpu.compile(image, &bytes, it).with_context(|| it.name.clone());
        let all = image.kernels.iter().map(compile).collect::<Result<Vec<_>>>()?;
        if all.iter().all(Option::is_none) {
            return Ok(Answer::Unfit("this driver cannot compile its stages alone".to_owned()));
        }
        let figures = all.iter().map(|it| it.as_ref().map(vulkan::Statistics::figures));
        Ok(Answer::Loaded(figures.map(|known| known.into_iter().flatten().collect()).collect()))
    }
}
