//! Runs the steps of a busy server together: those that arrive while the store is at work share its next transaction.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use sayso_store::{Durability, EntryKey, Plan, Transaction};
use tokio::sync::oneshot;

use crate::error::without_panic;
use crate::step::{Sequel, Step};
use crate::{Conversation, Error, StoreError};

/// Each member holds one of PostgreSQL's locks, of which a connection may take about 64 on average.
const LARGEST_SHARED_BATCH: usize = 64;
/// In SQLite, a batch keeps other processes waiting for a few milliseconds.
const LARGEST_BATCH: usize = 256;

/// A step with more bytes than this to work on goes alone, or a batch's other members would wait for it.
pub(crate) const LONGEST_BATCHED: usize = 64 << 10;

/// A step that has queued for this long is refused: the store is failing, one slow batch after another.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a thread that serves a queue waits for more before it ends.
const LINGER: Duration = Duration::from_secs(5);

/// The steps of one tenant that wait for a batch. A thread runs them, so that no worker of the server waits for a disk.
#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<Waiting>,
    joined: Condvar,
}

#[derive(Default)]
struct Waiting {
    members: VecDeque<Member>,
    is_served: bool,
    /// Whether the thread has nothing to do, and must be woken.
    is_idle: bool,
}

struct Member {
    conversation: Conversation,
    reads: Vec<EntryKey>,
    since: Instant,
    work: Box<dyn Work>,
}

/// A step's work, and whoever waits for its result.
trait Work: Send {
    fn attempt(&mut self, conversation: &Conversation, store: &Transaction<'_>) -> Option<Durability>;
    /// `committed` says whether the last attempt counts.
    fn finish(self: Box<Self>, committed: Result<bool, StoreError>);
}

/// No result means that the step must be run by itself.
type Reply<T> = Result<Option<(T, Sequel)>, StoreError>;

struct Awaited<T, F> {
    work: Arc<F>,
    result: Option<(T, Sequel)>,
    reply: oneshot::Sender<Reply<T>>,
}

impl<T: Send, F: Fn(&Step<'_>) -> Result<T, Error> + Send + Sync> Work for Awaited<T, F> {
    fn attempt(&mut self, conversation: &Conversation, store: &Transaction<'_>) -> Option<Durability> {
        self.result = without_panic(|| conversation.step_in(store, &*self.work)).ok();
        self.result.as_ref().map(|(_, sequel)| sequel.durability())
    }

    fn finish(self: Box<Self>, committed: Result<bool, StoreError>) {
        let Self { result, reply, .. } = *self;
        drop(reply.send(committed.map(|committed| result.filter(|_| committed))));
    }
}

impl Conversation {
    /// Like [`step`](Self::step), in a transaction shared with others. `work` may be run more than once.
    pub(crate) async fn batched_step<T: Send + 'static>(
        &self,
        reads: impl Fn() -> Vec<EntryKey>,
        work: impl Fn(&Step<'_>) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        // In SQLite, a member that fails has all the others run again.
        self.check_id()?;
        let (guard, work, (reply, replied)) = (self.guard(), Arc::new(work), oneshot::channel());
        guard.tenant.queue.join(Member {
            conversation: self.clone(),
            reads: if guard.has_shared_store() { reads() } else { Vec::new() },
            since: Instant::now(),
            work: Box::new(Awaited { work: work.clone(), result: None, reply }),
        });
        let reply = replied.await.map_err(|_| Error::Panic)?.map_err(Error::from);
        // By itself, the step knows what to do about a failing store in observe mode.
        let reply = if guard.enforces() { reply } else { Ok(reply.unwrap_or_default()) };
        match reply.inspect_err(|error| guard.report_failure(error))? {
            Some((result, sequel)) => {
                sequel.announce(self);
                Ok(result)
            }
            None => self.planned_step(1, &reads, &*work),
        }
    }
}

impl Queue {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn join(self: &Arc<Self>, member: Member) {
        let mut waiting = self.waiting();
        if !waiting.is_served {
            let queue = self.clone();
            if thread::Builder::new().name("sayso-batches".into()).spawn(move || queue.serve()).is_err() {
                return member.work.finish(Ok(false));
            }
            waiting.is_served = true;
        }
        waiting.members.push_back(member);
        if std::mem::take(&mut waiting.is_idle) {
            drop(waiting);
            self.joined.notify_one();
        }
    }

    fn serve(&self) {
        while let Some(members) = self.next_batch() {
            // After a panic the members get no reply, which refuses them.
            drop(without_panic(|| {
                run(members);
                Ok(())
            }));
        }
    }

    /// The next batch. With none, the queue is no longer being served.
    fn next_batch(&self) -> Option<Vec<Member>> {
        let mut waiting = self.waiting();
        waiting.is_idle = waiting.members.is_empty();
        let woken = self.joined.wait_timeout_while(waiting, LINGER, |waiting| waiting.is_idle);
        let (mut waiting, _) = woken.unwrap_or_else(PoisonError::into_inner);
        let is_shared = waiting.members.front().is_some_and(|first| first.conversation.guard().has_shared_store());
        let size = waiting.members.len().min(if is_shared { LARGEST_SHARED_BATCH } else { LARGEST_BATCH });
        waiting.is_served = size > 0;
        (size > 0).then(|| waiting.members.drain(..size).collect())
    }
}

fn run(members: Vec<Member>) {
    let (late, members): (Vec<_>, Vec<_>) = members.into_iter().partition(|member| member.since.elapsed() > PATIENCE);
    late.into_iter().for_each(|member| member.work.finish(Err(StoreError::Busy)));
    let (mut conversations, mut reads, mut works) = (Vec::new(), Vec::new(), Vec::new());
    for member in members {
        conversations.push(member.conversation);
        reads.extend(member.reads);
        works.push(member.work);
    }
    let Some(store) = conversations.first().map(|first| first.guard().store()) else { return };
    let scopes: Vec<&str> = conversations.iter().map(Conversation::scope).collect();
    let plan = Plan { scopes: &scopes, reads: &|| reads.clone(), records: works.len() };
    let kept =
        store.write_together(&plan, |index, store| works.get_mut(index)?.attempt(conversations.get(index)?, store));
    for (index, work) in works.into_iter().enumerate() {
        work.finish(kept.as_ref().map(|kept| kept.get(index) == Some(&true)).map_err(StoreError::clone));
    }
}
