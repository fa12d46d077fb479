/* examples/tasks/bakery.stage for four tasks, with one step of SPIN for each event. */
#define N 4

byte choosing[N], ticket[N], owner, entries, turns[N];
bool spawned[N], ended[N];

#define keep_maximum(j) mine = (ticket[j] > mine -> ticket[j] : mine)

/* The k-th of the other tasks. */
#define other(k) (k < _pid -> k : k + 1)

inline wait_for(k) {
  choosing[other(k)] == 0;
  ticket[other(k)] == 0 || ticket[other(k)] > mine || (ticket[other(k)] == mine && other(k) > _pid)
}

active [N] proctype customer() {
  byte mine;
  spawned[_pid];
  choosing[_pid] = 1;
  keep_maximum(0);
  keep_maximum(1);
  keep_maximum(2);
  d_step { keep_maximum(3); assert(mine < N); mine++ };
  ticket[_pid] = mine;
  choosing[_pid] = 0;
  wait_for(0);
  wait_for(1);
  wait_for(2);
  d_step { assert(owner == 0); owner = _pid + 1 };
  d_step { turns[_pid] = entries; entries++ };
  owner = 0;
  d_step { ticket[_pid] = 0; mine = 0; ended[_pid] = true };
end:
  false
}

active proctype root() {
  skip;
  spawned[0] = true;
  spawned[1] = true;
  spawned[2] = true;
  spawned[3] = true;
  ended[0];
  ended[1];
  ended[2];
  ended[3];
end:
  false
}
