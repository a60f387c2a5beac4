//! One conversation with a gate.

use sayso_gate::{Decision, Gate, InMemory, Judgement, NoMachine, Observation, Origin, Scene, ToolCall};
use serde_json::Value;

pub struct Chat {
    pub gate: Gate,
    pub memory: InMemory,
    pub now: u64,
    calls: u32,
}

impl Chat {
    pub fn after(words: &str) -> Self {
        Self::with("").says(words)
    }

    pub fn with(config: &str) -> Self {
        Self::with_policy(config, "")
    }

    pub fn with_policy(config: &str, policy: &str) -> Self {
        let policies: Vec<_> =
            Some(("own.cedar".to_owned(), policy.to_owned())).into_iter().filter(|_| !policy.is_empty()).collect();
        let gate = Gate::new(&toml::from_str(config).unwrap(), &policies, [7; 32]).unwrap();
        Self { gate, memory: InMemory::default(), now: 1_000_000, calls: 0 }
    }

    pub fn event<T>(&mut self, event: impl FnOnce(&Gate, &mut Scene<'_>) -> T) -> T {
        event(&self.gate, &mut Scene { memory: &mut self.memory, machine: &NoMachine, now: self.now })
    }

    pub fn declares(mut self, tools: &[Value]) -> Self {
        self.event(|gate, scene| gate.declare(scene, None, tools)).unwrap();
        self
    }

    pub fn says(mut self, words: &str) -> Self {
        self.event(|gate, scene| gate.hear(scene, Origin::User, words)).unwrap();
        self
    }

    /// Judges a call, and runs it if it is allowed.
    pub fn judge(&mut self, tool: &str, arguments: Value) -> Judgement {
        self.calls += 1;
        let call = ToolCall::new(self.calls.to_string(), tool, arguments);
        let judgement = self.event(|gate, scene| gate.judge(scene, &call, &[])).unwrap();
        if judgement.decision == Decision::Allow {
            self.event(|gate, scene| gate.commit(scene, &judgement, false)).unwrap();
        }
        judgement
    }

    pub fn decide(&mut self, tool: &str, arguments: Value) -> Decision {
        self.judge(tool, arguments).decision
    }

    /// Runs a call, with a person's approval if it needs that, and shows the gate its result.
    #[track_caller]
    pub fn got(self, tool: &str, arguments: Value, result: &str) -> Self {
        self.got_withholding(tool, arguments, result, &[])
    }

    #[track_caller]
    pub fn got_withholding(mut self, tool: &str, arguments: Value, result: &str, withheld: &[&str]) -> Self {
        let judgement = self.judge(tool, arguments);
        assert_ne!(judgement.decision, Decision::Deny, "{tool}: {}", judgement.reason);
        if judgement.decision == Decision::Ask {
            self.approve(&judgement);
        }
        self.observe(result, withheld);
        self
    }

    /// Lets a call run, as a person would who is asked about it.
    pub fn approve(&mut self, judgement: &Judgement) {
        self.event(|gate, scene| gate.commit(scene, judgement, true)).unwrap();
    }

    /// Shows the gate the last call's result.
    pub fn observe(&mut self, result: &str, withheld: &[&str]) {
        let id = self.calls.to_string();
        let observation = Observation { call_id: Some(&id), texts: &[result], withheld, ..Observation::default() };
        self.event(|gate, scene| gate.observe(scene, &observation)).unwrap();
    }
}
