package contract

import (
	"strings"
	"sync"
)

// failureCodes is what fail_closed_on may list: Tau's vocabulary, then tau-run's
// own codes. "a_{b,c}_d" stands for a_b_d and a_c_d.
var failureCodes = sync.OnceValue(func() (codes []string) {
	for family := range strings.FieldsSeq(`
		goal_hash_mismatch target_changed missing_required_evidence unexpected_{node,edge} max_attempts_exceeded
		malformed_handoff reviewer_goal_hash_mismatch invalid_provider_receipt provider_auth_required
		unresolved_block_alert missing_work_order_sha256 missing_required_join branch_{goal_hash,target}_divergence
		evidence_goal_hash_{mismatch,missing} evidence_receipt_{path_missing,unreadable,verdict_failed}
		evidence_case_{boundary_mismatch,hash_missing,policy_mismatch} missing_evidence_case missing_memory_intent
		memory_first_not_true intent_{clarify_required,contains_inline_evidence,deflected,not_planner_only}
		pointless_unit_test_drift brave_search_required_after_two_attempts patch_path_violation
		cleanup_apply_without_absence_proof anti_overfit_inspection_failed expected_contract_not_locked
		secure_mode_requires_handoff_loop BLOCKED_WEBGPT_CONVERSATION_FULL BLOCKED_BROWSER_ORACLE_TAB_STALE
		unsupported_ready_queue_condition typed_route_requires_bounded_ready_queue invalid_route_{condition,mode}
		route_mode_without_conditional_edges mixed_conditional_unconditional_routes
		conditional_{route_source_requires_response,target_multiple_predecessors}
		route_{no_match,ambiguous_exclusive,all_matching_incomplete,field_missing,field_type_invalid}
		route_{activation_invariant_violation,decision_receipt_write_failed} route_source_result_{missing,invalid}
		route_{attempt,comparison_type,contract_hash,dag_id,goal_hash,receipt_path}_mismatch
		route_decision_{fields,hash,proof_scope,replay,schema}_mismatch
		route_source_{binding,fields_hash,node,result_hash}_mismatch
		invalid_join_policy join_{capabilities,command,provider,reviewer,route}_not_allowed
		join_{policy_requires_bounded_ready_queue,requires_multiple_inputs,source_outgoing_not_exclusive,timeout_invalid}
		join_quorum_fraction_{invalid,missing,unexpected} join_required_successes_{invalid,missing,out_of_range,unexpected}
		join_{all_success,any_success,exact_success_count}_not_met
		join_{exact_success_count,minimum_success_count,quorum}_impossible
		join_{fail_fast_adverse_input,decision_receipt_write_failed}
		join_{decision_hash,decision_replay,policy_hash,source_binding}_mismatch
		terminal_contribution_{conflict,duplicate,edge_mismatch,hash_mismatch,reason_invalid,receipt_write_failed,state_invalid}

		timeout command_{failed,timeout,policy_rejected} node_blocked missing_{reviewer_verdict,terminal_route}
		reviewer_target_mismatch evidence_{missing,digest_mismatch,changed} evidence_manifest_{invalid,missing_required_evidence}
		check_{failed,passed_before,inconclusive,cannot_start} tests_{lost,prove_nothing} expectations_changed
		no_change setup_failed worktree_tampered receipt_missing invalid_receipt
		{budget,deadline}_exceeded plugin_{crashed,hung}`) {
		prefix, rest, _ := strings.Cut(family, "{")
		choices, suffix, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			codes = append(codes, prefix+choice+suffix)
		}
	}
	return codes
})
