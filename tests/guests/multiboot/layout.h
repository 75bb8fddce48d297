/* What start.S and the C files share. */
#define KERNEL_CODE_32 0x08
#define KERNEL_CODE 0x10
#define KERNEL_DATA 0x18
#define USER_CODE_32 0x23
#define USER_DATA 0x2b
#define USER_CODE 0x33
#define TASK_STATE 0x38

#define STACK_BYTES 0x4000
#define VECTORS 64
#define STUB_BYTES 16
