//! Logged calls, decided again under other settings.

use std::collections::HashMap;
use std::path::Path;

use sayso_gate::{Decision, Gate, InMemory, Judgement, Machine, Permission, Scene};

use crate::load::ConfigFile;
use crate::{Door, Error, Event, Filter, Guard, LocalMachine, Record};

/// Records read at a time, so that a log of any size replays in bounded memory.
const PAGE: usize = 500;

impl Guard {
    /// Decides each logged call again under the settings in `config`, and gives `each` its record and the new judgement.
    ///
    /// Only `conversation` and `since` of the filter count. Nothing is run, asked or stored.
    pub fn replay(
        &self,
        config: &Path,
        filter: &Filter,
        mut each: impl FnMut(&Record, &Judgement),
    ) -> Result<(), Error> {
        let file = ConfigFile::read_at(config)?;
        let settings = file.parse()?;
        let gate = Gate::new(
            &settings.for_gate(),
            &file.policies(config.parent().unwrap_or(self.home()), &settings)?,
            [0; 32],
        )?;
        let (tools, standing) = (self.tools()?, self.permissions()?);
        let mut memory = InMemory::default();
        let mut given: HashMap<String, Vec<Permission>> = HashMap::new();
        let mut page = Filter {
            conversation: filter.conversation.clone(),
            since: filter.since,
            after: Some(0),
            limit: Some(PAGE),
            ..Filter::default()
        };
        loop {
            let records = self.log(&page)?;
            for record in &records {
                memory.enter(&record.conversation);
                let local = match &record.event {
                    Event::Call { folder: Some(folder), confined, .. } => {
                        let confines = *confined && settings.sandbox.allowances().is_some();
                        Some(LocalMachine::new(Path::new(folder), self.home()).confining(confines))
                    }
                    _ => None,
                };
                let machine: &dyn Machine = local.as_ref().map_or(&sayso_gate::NoMachine, |local| local);
                let scene = &mut Scene { memory: &mut memory, machine, now: record.time.as_second().unsigned_abs() };
                match &record.event {
                    Event::Heard { origin, text } => gate.hear(scene, *origin, text)?,
                    Event::Context { facts } => gate.context(scene, facts)?,
                    Event::Answer { granted, .. } => {
                        given.entry(record.conversation.clone()).or_default().extend_from_slice(granted)
                    }
                    // A yes in a host's dialog that lasts.
                    Event::Granted { grant } if record.door == Door::Hook => {
                        let permission = serde_json::from_value::<Permission>(grant.clone());
                        given.entry(record.conversation.clone()).or_default().extend(permission)
                    }
                    Event::Call { call, judgement: logged, folder, .. } => {
                        let known = tools.iter().find(|tool| tool.server == call.server && tool.name() == call.tool);
                        gate.declare(
                            scene,
                            call.server.as_deref(),
                            known.map(|tool| tool.definition.clone()).as_slice(),
                        )?;
                        let earlier = standing
                            .iter()
                            .filter(|granted| granted.conversation.is_none() && granted.time < record.time);
                        let own = given.get(&record.conversation).into_iter().flatten();
                        let granted: Vec<Permission> =
                            earlier.map(|granted| &granted.permission).chain(own).cloned().collect();
                        let of_project = match folder {
                            Some(folder) => self.gate_in_project(&gate, Path::new(folder))?,
                            None => None,
                        };
                        let judgement = of_project.as_ref().unwrap_or(&gate).replay(scene, call, logged, &granted)?;
                        if judgement.decision == Decision::Allow {
                            gate.commit(scene, &judgement, false)?;
                        }
                        each(record, &judgement);
                    }
                    Event::Ended => {
                        given.remove(&record.conversation);
                        memory.end_conversation();
                    }
                    _ => {}
                }
            }
            match records.last() {
                Some(last) if records.len() == PAGE => page.after = Some(last.sequence),
                _ => return Ok(()),
            }
        }
    }
}
